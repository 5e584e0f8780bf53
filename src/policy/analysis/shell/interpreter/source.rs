//! The entry point: interprets a command line in each shell that can run it, followed by its nested sources.

use std::rc::Rc;

use super::context::{InterpreterContext, PendingSource, SourceOrigin};
use super::git_commands::analyze_git_commands;
use super::instructions::interpret_script;
use crate::policy::analysis::shell::changes::propagate_changes;
use crate::policy::analysis::shell::lowering::{parse_script, parse_top_level_script};
use crate::policy::analysis::shell::script::ScriptAnalysis;
use crate::policy::analysis::shell::state::ShellState;
use crate::policy::analysis::shell::unnamed_reads::record_unnamed_reads;
use crate::policy::base::{Platform, ShellIncompleteReason, ShellSyntaxError, UnsupportedConstruct, is_invisible};
use crate::policy::fs::{AccessKind, FileSystemCache};
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, SourceText, powershell};

impl ScriptAnalysis {
    /// `start_directory` is `None` if it is unknown.
    pub fn from_text(text: &str, start_directory: Option<&str>, fs_cache: &FileSystemCache) -> Self {
        let mut context = InterpreterContext::new(text, start_directory, fs_cache);
        let state = ShellState::new(Rc::new([start_directory.map(str::to_owned)]));
        validate_characters(&mut context, text);
        if fs_cache.environment.platform == Platform::Windows {
            interpret_windows_source(&mut context, text, state);
        } else {
            interpret_posix_source(&mut context, text, state);
        }
        interpret_pending_sources(&mut context);
        // A process substitution and a coprocess are asynchronous.
        context.order.is_unknown |=
            text.as_bytes().windows(2).any(|pair| matches!(pair, b"<(" | b">(")) || text.contains("coproc");
        propagate_changes(&mut context.analysis, &context.order, &context.shell_expansions, fs_cache);
        analyze_git_commands(&mut context.analysis, fs_cache);
        record_unnamed_reads(&mut context.analysis, fs_cache);
        if let Some(path) = find_interfering_write(&context.analysis, fs_cache.environment.cwd()) {
            context.record_construct_with_owner(None, UnsupportedConstruct::InterferingWrite(path.into()));
        }
        context.analysis
    }
}

/// Elsewhere than on Windows, the CLI's shell can be Bash or zsh. The analysis includes the effects in both.
fn interpret_posix_source(context: &mut InterpreterContext, text: &str, state: ShellState) {
    interpret_script(context, parse_top_level_script(text), state.clone());
    interpret_pending_sources(context);
    if context.differs_in_zsh {
        (context.is_zsh, context.origin) = (true, SourceOrigin::default());
        interpret_script(context, parse_top_level_script(text), state);
    }
}

fn interpret_pending_sources(context: &mut InterpreterContext) {
    while let Some(PendingSource { source, state, origin }) = context.pending_sources.pop_front() {
        (context.origin, context.order.is_unknown) = (origin, true);
        interpret_script(context, parse_script(&source), state);
    }
}

fn validate_characters(context: &mut InterpreterContext, text: &str) {
    // The CLI can trim non-ASCII whitespace that a shell would parse as part of the first or last word.
    let is_trimmable = |c: &char| !c.is_ascii() && (c.is_whitespace() || is_invisible(*c));
    let mut chars = text.trim_ascii().chars();
    let trimmable = [chars.next(), chars.next_back()].into_iter().flatten().find(is_trimmable);
    if let Some(c) = text.contains(EXPANSION_PLACEHOLDER).then_some(EXPANSION_PLACEHOLDER).or(trimmable) {
        context.record_incomplete_reason(None, ShellIncompleteReason::InvisibleCharacter(c));
    }
    if let Some(byte) = text.bytes().find(|&byte| byte.is_ascii_control() && byte != b'\n' && byte != b'\t') {
        context.record_unsupported_construct(UnsupportedConstruct::ControlCharacter(byte.into()));
    }
}

/// On Windows, the CLI's shell can be PowerShell, `cmd` or Bash.
fn interpret_windows_source(context: &mut InterpreterContext, text: &str, state: ShellState) {
    interpret_script(context, parse_script(&SourceText::PowerShell(text.to_owned())), state.clone());
    if powershell::differs_in_cmd(text) {
        context.record_incomplete_reason(None, ShellIncompleteReason::CmdAmbiguity(text.into()));
    }
    if text.contains(['\\', '`', '{', '[']) {
        let mut script = parse_script(&SourceText::Bash(text.to_owned()));
        // Bash executes nothing from a single line that has a syntax error.
        if !matches!(script.incomplete_reason, Some(ShellSyntaxError::Invalid(_))) || text.contains('\n') {
            script.unsupported_construct = None;
            interpret_script(context, script, state);
        }
    }
}

/// Globs, listings and repositories are resolved before the script runs. This returns a written path that can
/// invalidate them: one that can be parsed as an option or split into fields, or the control file of a program.
fn find_interfering_write<'a>(analysis: &'a ScriptAnalysis, cwd: &str) -> Option<&'a str> {
    let writes = analysis.iter_file_accesses().filter(|access| access.kind == AccessKind::Write);
    let mut paths = writes.filter_map(|access| access.target.as_path()).peekable();
    paths.peek()?;
    let depends_on_file_names = analysis.commands.iter().any(|command| command.depends_on_file_names());
    let control_file_names: foldhash::HashSet<_> =
        analysis.commands.iter().filter_map(|command| command.analyzer.get_control_file_name()).collect();
    paths.find(|path| {
        let path = path.strip_prefix(cwd).unwrap_or(path);
        let file_name = path.rsplit('/').next().unwrap_or(path);
        (depends_on_file_names && (path.contains("/-") || path.contains(char::is_whitespace)))
            || control_file_names.iter().any(|name| name.eq_ignore_ascii_case(file_name))
    })
}
