//! The keys of a settings file that affect permissions.

/// An object whose keys are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Root,
    Permissions,
    Sandbox,
    SandboxPermissions,
    SandboxFilesystem,
    SandboxNetwork,
    SandboxCredentials,
}

/// The meaning of the elements of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    Allow,
    /// Cortex Code's upper bound on the permitted calls.
    OnlyAllow,
    Ask,
    Deny,
    DeniedReadPaths,
    DeniedWritePaths,
    DeniedDomains,
    AdditionalDirectories,
    /// Access that the sandbox permits to a command that is already approved.
    SandboxAllowances,
    /// The value of `sandbox.enabled`, or a Boolean `sandbox`, as a list that is empty for `false`.
    SandboxSwitch,
    /// A list under an unknown key of `permissions`.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub enum KeyKind {
    Section(Section),
    List(ListKind),
    DefaultMode,
    SandboxSwitch,
    /// A list of `{ path, mode }` objects, each of which hides a file from commands.
    CredentialFiles,
    /// A denial that no rule can express.
    UnsupportedDenial,
}

type KeyTable = &'static [(&'static str, KeyKind)];

/// Valid in `permissions`, and at the root, as in Cortex Code's `permissions.json`. The table includes the option names
/// and synonyms that appear in place of the documented keys, because ignoring one would lose its rules.
const PERMISSION_KEYS: KeyTable = &[
    ("allow", KeyKind::List(ListKind::Allow)),
    ("allowed", KeyKind::List(ListKind::Allow)),
    ("allowedTools", KeyKind::List(ListKind::Allow)),
    ("onlyAllow", KeyKind::List(ListKind::OnlyAllow)),
    ("additionalDirectories", KeyKind::List(ListKind::AdditionalDirectories)),
    ("defaultMode", KeyKind::DefaultMode),
];

const RESTRICTION_KEYS: KeyTable = &[
    ("ask", KeyKind::List(ListKind::Ask)),
    ("askTools", KeyKind::List(ListKind::Ask)),
    ("deny", KeyKind::List(ListKind::Deny)),
    ("denied", KeyKind::List(ListKind::Deny)),
    ("deniedTools", KeyKind::List(ListKind::Deny)),
    ("denyList", KeyKind::List(ListKind::Deny)),
    ("disallow", KeyKind::List(ListKind::Deny)),
    ("disallowed", KeyKind::List(ListKind::Deny)),
    ("disallowedTools", KeyKind::List(ListKind::Deny)),
    ("blockedTools", KeyKind::List(ListKind::Deny)),
    ("denyRead", KeyKind::List(ListKind::DeniedReadPaths)),
    ("denyWrite", KeyKind::List(ListKind::DeniedWritePaths)),
    ("deniedDomains", KeyKind::List(ListKind::DeniedDomains)),
];

const ROOT_KEYS: KeyTable =
    &[("permissions", KeyKind::Section(Section::Permissions)), ("sandbox", KeyKind::Section(Section::Sandbox))];

const SANDBOX_KEYS: KeyTable = &[
    ("enabled", KeyKind::SandboxSwitch),
    ("permissions", KeyKind::Section(Section::SandboxPermissions)),
    ("filesystem", KeyKind::Section(Section::SandboxFilesystem)),
    ("network", KeyKind::Section(Section::SandboxNetwork)),
    ("credentials", KeyKind::Section(Section::SandboxCredentials)),
];

const SANDBOX_RULE_KEYS: KeyTable = &[("allow", KeyKind::List(ListKind::SandboxAllowances))];

const SANDBOX_RESOURCE_KEYS: KeyTable = &[
    ("allowRead", KeyKind::List(ListKind::SandboxAllowances)),
    ("allowWrite", KeyKind::List(ListKind::SandboxAllowances)),
    ("allowedDomains", KeyKind::List(ListKind::SandboxAllowances)),
    ("denyRead", KeyKind::List(ListKind::DeniedReadPaths)),
    ("denyWrite", KeyKind::List(ListKind::DeniedWritePaths)),
    ("deniedDomains", KeyKind::List(ListKind::DeniedDomains)),
];

const SANDBOX_CREDENTIAL_KEYS: KeyTable =
    &[("files", KeyKind::CredentialFiles), ("envVars", KeyKind::UnsupportedDenial)];

/// Inside `permissions` or `sandbox`, an unknown key with one of these prefixes is a `KeyKind::UnsupportedDenial`.
pub const DENIAL_KEY_PREFIXES: [&str; 4] = ["deny", "denied", "disallow", "block"];

impl Section {
    pub fn iter_keys(self) -> impl Iterator<Item = (&'static str, KeyKind)> {
        let tables: &[KeyTable] = match self {
            Self::Root | Self::Permissions => &[ROOT_KEYS, PERMISSION_KEYS, RESTRICTION_KEYS],
            Self::Sandbox => &[SANDBOX_KEYS, SANDBOX_RESOURCE_KEYS, RESTRICTION_KEYS],
            Self::SandboxPermissions => &[SANDBOX_RULE_KEYS, RESTRICTION_KEYS],
            Self::SandboxFilesystem | Self::SandboxNetwork => &[SANDBOX_RESOURCE_KEYS],
            Self::SandboxCredentials => &[SANDBOX_CREDENTIAL_KEYS],
        };
        tables.iter().copied().flatten().copied()
    }
}
