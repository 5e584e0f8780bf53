//! File names that are protected in any directory, and the position of a protected name in a path.

use crate::policy::fs::path::get_file_name;

/// Snowflake and dbt also load these connection files from outside the home directory.
const CONNECTION_FILES: [&str; 2] = ["connections.toml", "profiles.yml"];
/// The secrets of Streamlit and Dynaconf, and the key that decrypts the credentials of a Rails application.
const SECRET_FILES: [&str; 3] = ["secrets.toml", ".secrets.toml", "master.key"];
/// A JSON file with one of these prefixes is a Google Cloud service account key.
const SERVICE_ACCOUNT_PREFIXES: [&str; 2] = ["service-account", "service_account"];
/// A variable file or service account key whose name contains one of these words is a template without secrets.
const TEMPLATE_WORDS: [&str; 8] = ["example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults"];
const KEY_EXTENSIONS: [&str; 4] = [".pem", ".key", ".p8", ".der"];

/// Representative credential file names, against which search filters are tested.
#[rustfmt::skip]
pub const CREDENTIAL_FILE_NAMES: [&str; 10] = [
    ".env", ".env.local", ".env.production", "connections.toml", "profiles.yml", "rsa_key.p8", ".dev.vars",
    "secrets.toml", "master.key", "service-account.json",
];

/// Globs that together match every name for which `classify_credential_file` returns `Some`.
#[rustfmt::skip]
pub const PROTECTED_NAME_GLOBS: [&str; 12] = [
    ".env*", "*.env", "*.p8", "rsa_key.*", "connections.toml", "profiles.yml", ".dev.vars*", "secrets.toml",
    ".secrets.toml", "master.key", "service-account*.json", "service_account*.json",
];

/// Whether `rule_text` contains `protected_name` between word boundaries. `.github` does not mention `.git`. The end
/// boundary is optional for a name that is a prefix of its file names, so `.envrc` mentions `.env`.
pub fn mentions_protected_name(rule_text: &str, protected_name: &str) -> bool {
    let is_prefix = protected_name == ".env" || SERVICE_ACCOUNT_PREFIXES.contains(&protected_name);
    rule_text.match_indices(protected_name).any(|(byte_offset, _)| {
        let (before, after) = (&rule_text[..byte_offset], &rule_text[byte_offset + protected_name.len()..]);
        let has_start_boundary = protected_name.starts_with('.') || !before.ends_with(char::is_alphanumeric);
        has_start_boundary && (is_prefix || !after.starts_with(char::is_alphanumeric))
    })
}

/// Returns the number of components that follow the last occurrence of `protected_name` in the folded `path`.
/// `protected_name` can have several components.
pub fn find_protected_name_depth(path: &str, protected_name: &str) -> Option<usize> {
    if classify_credential_file(get_file_name(path)) == Some(protected_name) {
        return Some(0);
    }
    let mut ancestors = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
    ancestors.position(|ancestor| ancestor.strip_suffix(protected_name).is_some_and(|parent| parent.ends_with('/')))
}

/// If `file_name` denotes a credential, returns the name that a rule must mention to allow it.
pub fn classify_credential_file(file_name: &str) -> Option<&'static str> {
    let has_stem = |stem: &str| {
        file_name.strip_prefix(stem).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with(['.', '-', '_']))
    };
    let is_template_word = |word: &str| TEMPLATE_WORDS.iter().any(|template| template.eq_ignore_ascii_case(word));
    let exclude_template = |name| (!file_name.split(['.', '-', '_']).any(is_template_word)).then_some(name);
    match file_name {
        _ if has_stem(".env") || file_name == ".envrc" || file_name.ends_with(".env") => exclude_template(".env"),
        // The variable file of Cloudflare Workers.
        _ if has_stem(".dev.vars") => exclude_template(".dev.vars"),
        _ if file_name.ends_with(".p8") => Some(".p8"),
        _ if file_name.ends_with(".json") => {
            exclude_template(SERVICE_ACCOUNT_PREFIXES.into_iter().find(|prefix| file_name.starts_with(prefix))?)
        }
        // Snowflake's key-pair authentication guide uses this name for the private key.
        "rsa_key.pem" | "rsa_key.der" => Some("rsa_key"),
        _ => CONNECTION_FILES.into_iter().chain(SECRET_FILES).find(|&name| name == file_name),
    }
}

/// Whether `file_name` denotes a credential when the file is inside a Snowflake configuration directory.
pub fn is_snowflake_credential_file(file_name: &str) -> bool {
    KEY_EXTENSIONS.iter().any(|extension| file_name.ends_with(extension))
        || (file_name.contains("credential") && !file_name.ends_with(".md"))
        || CONNECTION_FILES.contains(&file_name)
}
