//! One tool call, parsed from the tool's own arguments or from the `{ action, resource }` of `can_use_tool`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::name::ANY_MCP;
use super::patch::Patch;
use super::path_arguments::find_path_arguments;
use super::registry::Tool;
use super::session_scope::SessionScope;
use super::spec::{Capability, InputSchema, Keys};
use super::sql_arguments::SqlArguments;
use crate::json::{self, Object};
use crate::policy::base::CallIncompleteReason;

const RESOURCE_KEY: &str = "resource";
/// The arguments of a shell tool that do not change the effects of its command, and the keys of the permission form.
#[rustfmt::skip]
const KNOWN_SHELL_KEYS: [&str; 8] = [
    "command", "description", "timeout", "timeout_ms", "timeout_seconds", "run_in_background", "action", RESOURCE_KEY,
];
const SEARCH_ROOT_KEY: &str = "path";

/// The Snowflake connection that a call runs on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connection {
    Named(String),
    /// The CLI's active connection, identified by the number of times that the agent has switched it.
    Active(u32),
    /// The tool's own arguments, which can name a connection, are unavailable or malformed.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Tool,
    /// The call's primary argument: a command, SQL, code, a URL, a query or paths. It never holds file contents.
    pub subject: String,
    /// Every value that the call can act on. A deny rule needs to match one, and allow rules must match all.
    pub targets: Vec<String>,
    /// The names of the agents or skills that the call starts.
    pub started_names: Vec<String>,
    /// The arguments of an MCP tool that can be SQL.
    pub sql_arguments: SqlArguments,
    /// The `include` argument of `Grep`, which is the only one besides `path` that narrows its search.
    pub include_filter: Option<String>,
    /// The reason that `targets` can be incomplete.
    pub incomplete_reason: Option<CallIncompleteReason>,
    /// The keys of the arguments that specify different subjects, formatted for a message.
    pub conflicting_keys: Option<String>,
    /// The connection according to the input alone. A session overrides it for `Active` and for a permission request.
    pub connection: Connection,
    pub session: SessionScope,
}

impl Call {
    /// `name` is any alias of the tool. Relative paths in `input` are joined to `cwd`.
    pub fn new(name: &str, input: &Object, cwd: &Path) -> Self {
        let mut call = Self {
            tool: Tool::from_name(name),
            subject: String::new(),
            targets: Vec::new(),
            started_names: Vec::new(),
            sql_arguments: SqlArguments::default(),
            include_filter: None,
            incomplete_reason: None,
            conflicting_keys: None,
            connection: Connection::Active(0),
            session: SessionScope::default(),
        };
        match call.tool.get_input_schema() {
            InputSchema::Script(keys) | InputSchema::Text(keys) => call.parse_subject(input, keys, |text| text),
            InputSchema::File(keys) => call.parse_path_subject(input, keys, cwd),
            InputSchema::Search(filter_keys) => call.parse_search(input, filter_keys, cwd),
            InputSchema::Patch(keys) => call.parse_patch(input, keys, cwd),
            InputSchema::Name(keys) => {
                call.started_names = keys.iter().filter_map(|key| input.get_string(key)).collect()
            }
            InputSchema::Paths(subject_key) => call.parse_paths(input, subject_key, cwd),
            InputSchema::Opaque if name.eq_ignore_ascii_case(ANY_MCP) => call.parse_mcp_name(input),
            InputSchema::Opaque if !call.tool.is_known() => call.add_path_arguments(input, cwd),
            InputSchema::Opaque if call.is_mcp() => call.sql_arguments = SqlArguments::from_input(input),
            InputSchema::Opaque => {}
        }
        if matches!(call.tool, Tool::Sql) {
            call.connection = Connection::from_input(input).unwrap_or(Connection::Active(0));
        }
        if call.is_shell() && call.incomplete_reason.is_none() {
            let is_unknown = |key: &&str| !KNOWN_SHELL_KEYS.contains(key) && input.get(key).is_some();
            let unknown_key = input.iter().map(|(key, _)| key).find(is_unknown);
            call.incomplete_reason =
                unknown_key.map(|key| CallIncompleteReason::UnknownArgument { key: key.to_owned() });
        }
        call
    }

    pub fn with_session(&self, session: &SessionScope) -> Cow<'_, Self> {
        match self.session == *session {
            true => Cow::Borrowed(self),
            false => Cow::Owned(Self { session: session.clone(), ..self.clone() }),
        }
    }

    pub fn is_shell(&self) -> bool {
        matches!(self.tool, Tool::Bash | Tool::Monitor)
    }

    /// Whether this is a shell call with an argument that is not in `KNOWN_SHELL_KEYS`, such as `env`.
    pub fn has_unknown_argument(&self) -> bool {
        matches!(self.incomplete_reason, Some(CallIncompleteReason::UnknownArgument { .. }))
    }

    /// Returns the tool name and input that a `can_use_tool` request would carry for this call.
    pub fn to_permission_form(&self, tool_input: &Object) -> (String, Object) {
        let build_request = |name: &str, action: &str, resource: &str| {
            (name.to_owned(), Object::default().with("action", action).with(RESOURCE_KEY, resource))
        };
        match (&self.tool, self.tool.get_spec().and_then(|spec| spec.permission_action)) {
            // The tool's name came from `resource`, so `tool_input` is already in the permission form.
            (Tool::Mcp(_), _) if !self.targets.is_empty() => (ANY_MCP.to_owned(), tool_input.clone()),
            (Tool::Mcp(name), _) => {
                build_request(ANY_MCP, "execute_command", &format!("{name}\nInput: {}", json::to_json(tool_input)))
            }
            (tool, Some(action)) if !self.targets.is_empty() => build_request(tool.get_name(), action, &self.subject),
            (tool, _) => {
                // Handlers trust `resource`, so `subject` replaces a value that the agent supplied to a known tool.
                let has_untrusted_resource = tool.is_known() && tool_input.get(RESOURCE_KEY).is_some();
                let input = tool_input.clone().with_some(RESOURCE_KEY, has_untrusted_resource.then_some(&self.subject));
                (tool.get_permission_name().unwrap_or_else(|| tool.get_name()).to_owned(), input)
            }
        }
    }

    /// Returns the files and directories that the arguments name.
    pub fn get_paths(&self) -> &[String] {
        if self.has_paths() { &self.targets } else { &[] }
    }

    /// Whether the call can act on values other than `targets`.
    pub fn is_incomplete(&self) -> bool {
        self.incomplete_reason.is_some()
    }

    /// Whether `targets` holds paths.
    pub fn has_paths(&self) -> bool {
        let accesses_files =
            self.tool.has_capability(Capability::ReadsFiles) || self.tool.has_capability(Capability::WritesFiles);
        accesses_files || (!self.tool.is_known() && !self.is_mcp())
    }

    pub fn is_mcp(&self) -> bool {
        matches!(self.tool, Tool::Mcp(_)) || self.tool.get_name().eq_ignore_ascii_case(ANY_MCP)
    }

    /// Reads all of `keys` and `resource`, because the agent can pass a different value under each.
    fn parse_subject(&mut self, input: &Object, keys: &[&'static str], to_target: impl Fn(String) -> String) {
        let mut arguments: Vec<_> =
            keys.iter().chain(&[RESOURCE_KEY]).filter_map(|&key| Some((key, input.get(key)?))).collect();
        // An empty string has no effect if the CLI reads it, so it does not conflict with another value.
        if arguments.iter().any(|(_, value)| value.get() != "\"\"") {
            arguments.retain(|(_, value)| value.get() != "\"\"");
        }
        for &(key, value) in &arguments {
            match json::decode_string(value).map(|text| to_target(text.into_owned())) {
                Some(target) if self.targets.contains(&target) => {}
                Some(target) => self.targets.push(target),
                None => self.incomplete_reason = Some(CallIncompleteReason::NonStringArgument { key }),
            }
        }
        if self.targets.len() + usize::from(self.incomplete_reason.is_some()) > 1 {
            let keys = arguments.iter().map(|(key, _)| format!("`{key}`")).collect::<Vec<_>>().join(" and ");
            self.conflicting_keys = Some(keys.clone());
            self.incomplete_reason = Some(CallIncompleteReason::ConflictingArguments { keys });
        }
        match self.targets.first() {
            Some(subject) => self.subject.clone_from(subject),
            None => _ = self.incomplete_reason.get_or_insert(CallIncompleteReason::MissingArgument { key: keys[0] }),
        }
    }

    fn parse_path_subject(&mut self, input: &Object, keys: &[&'static str], cwd: &Path) {
        self.parse_subject(input, keys, |path| join_to_directory(path, cwd));
    }

    fn parse_paths(&mut self, input: &Object, subject_key: Option<&'static str>, cwd: &Path) {
        if self.tool.has_capability(Capability::SearchesFiles) {
            self.parse_search_root(input, subject_key.unwrap_or(SEARCH_ROOT_KEY), cwd);
        } else if let Some(key) = subject_key {
            self.parse_path_subject(input, &[key], cwd);
        } else {
            let tool_name = self.tool.get_name().to_owned();
            self.incomplete_reason = Some(CallIncompleteReason::UnspecifiedFiles { tool_name });
        }
        self.add_path_arguments(input, cwd);
    }

    /// Appends every value in `input` that can be a path to `targets`.
    fn add_path_arguments(&mut self, input: &Object, cwd: &Path) {
        let arguments = find_path_arguments(input);
        if !arguments.is_complete {
            self.incomplete_reason = Some(CallIncompleteReason::ArgumentDepth);
        }
        let subject_count = self.targets.len();
        for path in arguments.paths.into_iter().map(|path| join_to_directory(path, cwd)) {
            if !self.targets[..subject_count].contains(&path) {
                self.targets.push(path);
            }
        }
    }

    /// The root is the value of `key`, and defaults to `cwd`.
    fn parse_search_root(&mut self, input: &Object, key: &'static str, cwd: &Path) {
        if input.get(key).is_some() || (is_permission_form(input) && input.get(RESOURCE_KEY).is_some()) {
            self.parse_path_subject(input, &[key], cwd);
        } else {
            self.parse_path_subject(&input.clone().with(key, "."), &[key], cwd);
        }
    }

    /// Each filter, joined to the root, is also a target, because it can select a specific path.
    fn parse_search(&mut self, input: &Object, filter_keys: Keys, cwd: &Path) {
        self.parse_search_root(input, SEARCH_ROOT_KEY, cwd);
        self.include_filter = input.get_string("include");
        for (key, filter) in filter_keys.iter().filter_map(|&key| Some((key, input.get_string(key)?))) {
            if filter.contains('{') && (filter.contains("..") || filter.contains("{/") || filter.contains(",/")) {
                self.incomplete_reason = Some(CallIncompleteReason::FilterEscapesRoot { key, filter: filter.clone() });
            }
            if !filter.starts_with('!') {
                self.targets.push(join_to_directory(filter, Path::new(&self.subject)));
            }
        }
    }

    fn parse_patch(&mut self, input: &Object, keys: Keys, cwd: &Path) {
        self.parse_subject(input, keys, |text| text);
        for text in std::mem::take(&mut self.targets) {
            let patch = Patch::parse(&text);
            self.incomplete_reason = patch.incomplete_reason.or(self.incomplete_reason.take());
            self.targets.extend(patch.paths.iter().map(|&path| join_to_directory(path.to_owned(), cwd)));
        }
        self.subject = self.targets.join(", ");
    }

    fn parse_mcp_name(&mut self, input: &Object) {
        let resource = input.get_string(RESOURCE_KEY).unwrap_or_default();
        let name = resource.lines().next().unwrap_or_default().trim();
        let tool = Tool::from_name(name);
        let is_mcp_name = matches!(tool, Tool::Mcp(_));
        if is_mcp_name {
            self.targets.push(name.to_owned());
            self.tool = tool;
            self.sql_arguments = SqlArguments::from_resource(&resource);
        }
        // Among a tool's own arguments, the agent controls the value of `resource`.
        if !is_permission_form(input) {
            self.sql_arguments = SqlArguments::from_input(input);
            self.incomplete_reason = Some(CallIncompleteReason::UnverifiedMcpToolName);
        } else if !is_mcp_name {
            self.incomplete_reason = Some(CallIncompleteReason::InvalidMcpToolName(name.to_owned()));
        }
    }
}

impl Connection {
    /// Parses the `connection` argument of a SQL call. Returns `None` if it is absent or empty.
    pub fn from_input(input: &Object) -> Option<Self> {
        match json::decode_string(input.get("connection")?) {
            Some(name) if name.is_empty() => None,
            Some(name) => Some(Self::Named(name.into_owned())),
            None => Some(Self::Unknown),
        }
    }
}

/// Whether `input` is the `{ action, resource }` of `can_use_tool` rather than the tool's own arguments.
pub fn is_permission_form(input: &Object) -> bool {
    input.iter().all(|(key, _)| key == "action" || key == RESOURCE_KEY)
}

/// Preserves `..`, whose meaning depends on symlinks, and a leading `~`, which `Environment::make_absolute` expands.
fn join_to_directory(path: String, directory: &Path) -> String {
    if path == "~" || path.starts_with("~/") || (cfg!(windows) && path.starts_with("~\\")) {
        return path;
    }
    let joined: PathBuf = directory.join(path).components().collect();
    joined.to_string_lossy().into_owned()
}
