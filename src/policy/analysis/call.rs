//! The facts about one call that patterns match. Each kind of fact is computed on first use.

use std::cell::OnceCell;

use super::aliased_reads::find_aliased_reads;
use super::search_tool::create_search_walk;
use super::shell::{CommandAnalysis, DirectoryChange, ScriptAnalysis};
use super::sql::{self, BatchAnalysis, StatementAnalysis, ToolPurpose};
use super::url::ParsedUrl;
use crate::policy::base::limits::{MAX_PATHS, MAX_SEARCH_FILTERS, MAX_TEXT_BYTES};
use crate::policy::base::{CallIncompleteReason, IncompleteReason, LimitExceeded, wildcard};
use crate::policy::fs::{AccessKind, AccessTarget, FileAccess, FileSystemCache, Protection, Traversal};
use crate::policy::git::{ExecutedPathCache, find_config_with_credential};
use crate::policy::tool::{Call, Capability, Tool};
use crate::policy::traversal::{FileSet, TreeWalk};

/// The position of a command in `CallAnalysis::get_scripts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandId {
    pub script_index: usize,
    pub command_index: usize,
}

/// One SQL text of a call.
pub struct SqlAnalysis<'a> {
    /// The client command that sends the text. `None` for the input of the SQL tool or of an MCP tool.
    pub sender: Option<CommandId>,
    pub statements: Vec<StatementAnalysis<'a>>,
    pub incomplete_reason: Option<IncompleteReason>,
}

pub struct CallAnalysis<'a> {
    pub call: &'a Call,
    pub fs_cache: &'a FileSystemCache<'a>,
    /// Set if `call.targets` can omit something that the tool acts on.
    pub input_incomplete_reason: Option<IncompleteReason>,
    scripts: &'a OnceCell<Vec<ScriptAnalysis>>,
    /// Sorted by `sender`.
    sql: OnceCell<Vec<SqlAnalysis<'a>>>,
    tool_accesses: OnceCell<Vec<FileAccess>>,
    search_walk: OnceCell<Option<TreeWalk>>,
    aliased_reads: OnceCell<Vec<Box<dyn FileSet>>>,
    urls: OnceCell<Vec<ParsedUrl>>,
    script_accesses: OnceCell<Vec<&'a FileAccess>>,
    script_hosts: OnceCell<Vec<(Option<&'a str>, &'a CommandAnalysis)>>,
    executed_paths: ExecutedPathCache,
}

impl<'a> SqlAnalysis<'a> {
    fn from_text(text: &'a str, sender: Option<CommandId>) -> Self {
        let batch = BatchAnalysis::from_text(text);
        Self { sender, statements: batch.statements, incomplete_reason: batch.incomplete_reason.map(Into::into) }
    }

    fn from_incomplete_reason(reason: impl Into<IncompleteReason>, sender: Option<CommandId>) -> Self {
        Self { sender, statements: Vec::new(), incomplete_reason: Some(reason.into()) }
    }
}

/// Analyzes the arguments of an MCP call that are SQL. The size limit applies to their total length.
fn analyze_mcp_sql(call: &Call) -> Vec<SqlAnalysis<'_>> {
    let arguments = &call.sql_arguments;
    if arguments.texts.iter().map(|argument| argument.text.len() + 1).sum::<usize>() > MAX_TEXT_BYTES {
        return vec![SqlAnalysis::from_incomplete_reason(LimitExceeded::TextLength, None)];
    }
    let purpose = ToolPurpose::from_tool_name(call.tool.get_name());
    let analyses = arguments.texts.iter().filter_map(|argument| {
        let analysis = SqlAnalysis::from_text(&argument.text, None);
        (argument.has_sql_key || purpose.detects_sql(&analysis.statements)).then_some(analysis)
    });
    let incomplete_reason = arguments.is_incomplete.then_some(CallIncompleteReason::MalformedMcpArguments);
    analyses.chain(incomplete_reason.map(|reason| SqlAnalysis::from_incomplete_reason(reason, None))).collect()
}

impl<'a> CallAnalysis<'a> {
    /// The analysis borrows from storage on this function's stack, so it is passed to `callback` and not returned.
    pub fn with_call<T>(call: &Call, fs_cache: &FileSystemCache, callback: impl FnOnce(&CallAnalysis) -> T) -> T {
        let input_incomplete_reason = if call.targets.len() > MAX_PATHS {
            Some(LimitExceeded::PathCount.into())
        } else if call.targets.iter().any(|text| text.len() > MAX_TEXT_BYTES) {
            Some(LimitExceeded::TextLength.into())
        } else {
            call.incomplete_reason.clone().map(Into::into)
        };
        callback(&CallAnalysis {
            call,
            fs_cache,
            input_incomplete_reason,
            scripts: &OnceCell::new(),
            sql: OnceCell::new(),
            tool_accesses: OnceCell::new(),
            search_walk: OnceCell::new(),
            aliased_reads: OnceCell::new(),
            urls: OnceCell::new(),
            script_accesses: OnceCell::new(),
            script_hosts: OnceCell::new(),
            executed_paths: ExecutedPathCache::default(),
        })
    }

    pub fn is_shell(&self) -> bool {
        self.call.is_shell()
    }

    /// The targets that are within the size limits, or none if `condition` is false.
    fn iter_targets_if(&self, condition: bool) -> impl Iterator<Item = &'a str> + use<'a> {
        let target_count = if condition { MAX_PATHS } else { 0 };
        self.call.targets.iter().take(target_count).map(String::as_str).filter(|text| text.len() <= MAX_TEXT_BYTES)
    }

    /// Returns one analysis of each text for each directory in which the shell can start it.
    pub fn get_scripts(&self) -> &'a [ScriptAnalysis] {
        let directories = &self.call.session.shell_directories;
        let analyze_script = |text| ScriptAnalysis::analyze_in_directories(text, directories, self.fs_cache);
        self.scripts.get_or_init(|| self.iter_targets_if(self.is_shell()).flat_map(analyze_script).collect())
    }

    pub fn iter_commands(&self) -> impl Iterator<Item = &'a CommandAnalysis> + use<'a> {
        self.get_scripts().iter().flat_map(|script| &script.commands)
    }

    fn get_sql(&self) -> &[SqlAnalysis<'a>] {
        self.sql.get_or_init(|| {
            if !self.call.sql_arguments.is_empty() {
                return analyze_mcp_sql(self.call);
            }
            let tool_texts = self.iter_targets_if(self.call.tool == Tool::Sql);
            let mut analyses: Vec<_> = tool_texts.map(|text| SqlAnalysis::from_text(text, None)).collect();
            for (script_index, script) in self.get_scripts().iter().enumerate() {
                for (command_index, command) in script.commands.iter().enumerate() {
                    let sender = Some(CommandId { script_index, command_index });
                    analyses.extend(command.sql_texts.iter().map(|text| match text {
                        Ok(text) => SqlAnalysis::from_text(text, sender),
                        Err(reason) => SqlAnalysis::from_incomplete_reason(reason.clone(), sender),
                    }));
                }
            }
            analyses
        })
    }

    pub fn iter_sql_from(&self, sender: Option<CommandId>) -> impl Iterator<Item = &SqlAnalysis<'a>> {
        let analyses = self.get_sql();
        let start = analyses.partition_point(|sql| sql.sender < sender);
        analyses[start..].iter().take_while(move |sql| sql.sender == sender)
    }

    pub fn iter_statements(&self) -> impl Iterator<Item = &StatementAnalysis<'a>> {
        self.get_sql().iter().flat_map(|sql| &sql.statements)
    }

    /// The file accesses of a tool other than the shell.
    pub fn get_tool_accesses(&self) -> &[FileAccess] {
        self.tool_accesses.get_or_init(|| {
            let (tool, environment) = (&self.call.tool, self.fs_cache.environment);
            let kinds: &[AccessKind] =
                match (tool.has_capability(Capability::ReadsFiles), tool.has_capability(Capability::WritesFiles)) {
                    (true, true) => &[AccessKind::Read, AccessKind::Write],
                    (true, false) if *tool == Tool::Glob => &[AccessKind::Metadata],
                    (true, false) => &[AccessKind::Read],
                    (false, true) => &[AccessKind::Write],
                    (false, false) => &[AccessKind::Unknown],
                };
            let mut accesses = Vec::new();
            for (index, target) in self.iter_targets_if(self.call.has_paths()).enumerate() {
                // The CLI can report `~/a` joined to `cwd`, and still open it in the home directory.
                let tilde_path = environment.get_tilde_path(target);
                let paths = [target].into_iter().chain(tilde_path.as_deref());
                for (path, &kind) in paths.flat_map(|path| kinds.iter().map(move |kind| (path, kind))) {
                    let mut access = FileAccess::new(kind, AccessTarget::Path(environment.make_absolute(path)));
                    access.is_certain = true;
                    access.traversal = (index == 0 && tool.has_capability(Capability::SearchesFiles))
                        .then(|| self.build_search_traversal());
                    accesses.push(access);
                }
            }
            accesses
        })
    }

    /// The first target of a search tool is its root. Each later one is a file filter joined to that root.
    fn build_search_traversal(&self) -> Traversal {
        let joined_filters = self.iter_targets_if(true).skip(1).take(MAX_SEARCH_FILTERS);
        let filters = joined_filters.filter_map(|path| path.strip_prefix(&self.call.subject));
        let expand_filter = |filter: &str| wildcard::expand_filter(filter.trim_start_matches(['/', '\\']));
        Traversal { filters: filters.flat_map(expand_filter).collect(), ..Traversal::default() }
    }

    /// The distinct file accesses of the tool and of its scripts.
    pub fn iter_file_accesses(&self) -> impl Iterator<Item = &FileAccess> {
        let script_accesses = self.script_accesses.get_or_init(|| {
            let mut seen = foldhash::HashSet::default();
            let is_first = |access: &&'a FileAccess| {
                let flags = (access.is_certain, access.is_implied);
                seen.insert((&access.target, access.kind, &access.traversal, &access.effect, flags))
            };
            self.get_scripts().iter().flat_map(ScriptAnalysis::iter_file_accesses).filter(is_first).collect()
        });
        self.get_tool_accesses().iter().chain(script_accesses.iter().copied())
    }

    /// The sets of files that the call reads without naming them.
    pub fn iter_file_sets(&self) -> impl Iterator<Item = &dyn FileSet> {
        let search_walk = self.search_walk.get_or_init(|| create_search_walk(self.call, self.fs_cache.environment));
        let script_sets = self.get_scripts().iter().flat_map(|script| &script.file_sets);
        search_walk.iter().map(|walk| walk as &dyn FileSet).chain(script_sets.map(|file_set| &**file_set as _))
    }

    /// `iter_file_sets`, followed by the files that a named path exposes. Call it after the named paths are evaluated.
    pub fn iter_unnamed_reads(&self) -> impl Iterator<Item = &dyn FileSet> {
        self.iter_file_sets().chain(
            self.aliased_reads
                .get_or_init(|| find_aliased_reads(self.get_scripts(), self.get_tool_accesses()))
                .iter()
                .map(Box::as_ref),
        )
    }

    /// Consults the protected list, and then a repository's config: the paths that it names, and its credentials.
    pub fn get_protection(&self, access: &FileAccess) -> Option<Protection> {
        let fs_cache = self.fs_cache;
        access.get_protection(fs_cache).or_else(|| self.executed_paths.get_protection(access, fs_cache)).or_else(|| {
            let real_path =
                access.resolve_path(fs_cache).real_paths.first().filter(|_| access.kind == AccessKind::Read)?;
            find_config_with_credential(real_path, fs_cache.environment).map(|name| Protection::Name(name.to_owned()))
        })
    }

    pub fn get_urls(&self) -> &[ParsedUrl] {
        self.urls.get_or_init(|| self.iter_targets_if(self.call.tool == Tool::WebFetch).map(ParsedUrl::parse).collect())
    }

    /// Each host with its command. The host is `None` if it is computed at run time.
    fn get_script_hosts(&self) -> &[(Option<&'a str>, &'a CommandAnalysis)] {
        let iter_hosts =
            |command: &'a CommandAnalysis| command.hosts.iter().map(move |host| (host.as_deref(), command));
        self.script_hosts.get_or_init(|| self.iter_commands().flat_map(iter_hosts).collect())
    }

    /// Each host, or the command whose host is computed at run time.
    pub fn iter_host_results(&self) -> impl Iterator<Item = Result<&str, &CommandAnalysis>> {
        let script_hosts = self.get_script_hosts().iter().map(|&(host, command)| host.ok_or(command));
        self.get_urls().iter().filter_map(|url| url.host.as_deref()).map(Ok).chain(script_hosts)
    }

    pub fn iter_hosts(&self) -> impl Iterator<Item = &str> {
        self.iter_host_results().flatten()
    }

    pub fn find_dynamic_host(&self) -> Option<IncompleteReason> {
        self.iter_host_results().find_map(Result::err).map(|command| IncompleteReason::DynamicHost(command.to_string()))
    }

    /// Whether an expansion determines an entire command, as in `eval "$x"`.
    pub fn has_dynamic_command(&self) -> bool {
        self.get_scripts().iter().any(|script| script.has_dynamic_command)
    }

    /// Set if an expansion determines the program of a command, as in `$EDITOR notes.md`.
    pub fn find_dynamic_program(&self) -> Option<IncompleteReason> {
        let script = self.get_scripts().iter().find(|script| script.has_dynamic_program)?;
        let command = script.commands.iter().find(|command| command.program.is_none())?;
        // A nested command can be only a placeholder, so its parent identifies it better.
        let command = command.parent_index.map_or(command, |index| &script.commands[index]);
        Some(IncompleteReason::DynamicProgram(command.to_string()))
    }

    /// Whether facts of any kind can be missing.
    pub fn is_incomplete(&self) -> bool {
        self.input_incomplete_reason.is_some()
            || self.get_scripts().iter().any(|script| script.incomplete_reason.is_some())
            || self.get_urls().iter().any(|url| url.incomplete_reason.is_some())
    }

    pub fn get_incomplete_reason(&self) -> Option<IncompleteReason> {
        let find_in_scripts = || self.get_scripts().iter().find_map(|script| script.incomplete_reason.clone());
        (self.input_incomplete_reason.clone())
            .or_else(|| find_in_scripts().map(Into::into))
            .or_else(|| self.get_urls().iter().find_map(|url| url.incomplete_reason.clone()))
    }

    pub fn get_sql_incomplete_reason(&self) -> Option<&IncompleteReason> {
        self.get_sql().iter().find_map(|sql| sql.incomplete_reason.as_ref())
    }

    pub fn get_directory_change(&self) -> Option<DirectoryChange> {
        let has_unanalyzed_text = self.is_shell() && self.get_scripts().is_empty();
        DirectoryChange::from_scripts(self.get_scripts(), has_unanalyzed_text, self.fs_cache.environment.cwd())
    }

    /// Whether the call changes how later calls resolve names, as `cd` and `USE` do.
    pub fn changes_context(&self) -> bool {
        self.get_scripts().iter().any(|script| script.changes_directory)
            || (self.call.tool == Tool::Sql && self.iter_statements().any(sql::changes_context))
    }

    /// Whether the call changes a SQL object whose name depends on the current database or schema. An MCP server
    /// has its own connection, which the CLI's session does not affect.
    pub fn writes_to_partial_name(&self) -> bool {
        !self.call.is_mcp() && self.iter_statements().any(sql::writes_to_partial_name)
    }
}
