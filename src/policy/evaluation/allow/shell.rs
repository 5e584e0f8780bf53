//! Matches allow rules against a script: each command, its nested commands, and the files that the shell opens.

use super::context::{AllowContext, AllowMatch};
use super::no_match::{CallCause, CommandCause, NoMatch, PathCause};
use super::outside_write::covers_write;
use super::package_selection::validate_selection;
use super::path::{is_in_workspace, match_access};
use super::protected_operand::shell_pattern_names_path;
use super::shell_pattern::{
    MatchedFields, allows_arbitrary_code, covers_nested_commands, find_implicit_output_option,
    find_unmatched_assignment, includes_assignment, includes_field, includes_nested_command, match_command,
    match_fields, matches_first_byte,
};
use crate::policy::analysis::CommandId;
use crate::policy::analysis::shell::{CommandAnalysis, Field, ScriptAnalysis};
use crate::policy::base::Platform;
use crate::policy::evaluation::subject::Subject;
use crate::policy::fs::{AccessKind, FileAccess, Protection};
use crate::policy::rules::Rule;
use crate::policy::rules::shell::{AllowPattern, ShellPattern};
use crate::policy::specs::Attribute;
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;
use crate::policy::tool::Tool;

/// What allows a command. It determines what the command's nested commands need.
#[derive(Clone, Copy)]
enum Coverage<'a> {
    /// The command is read-only or a transparent wrapper. Each nested command needs its own rule.
    Intrinsic,
    Pattern(&'a AllowPattern),
    /// The pattern of an ancestor covers all its nested commands.
    Inherited(&'a AllowPattern),
}

struct ScriptMatcher<'m, 'a, 'c> {
    context: &'m AllowContext<'a, 'c>,
    script: &'a ScriptAnalysis,
    script_index: usize,
    shell_rules: &'m [&'a Rule],
    matches: &'m mut Vec<AllowMatch<'a>>,
}

/// Appends the rules that allow the script to `matches`. `shell_rules` are the rules on the call's own tool.
pub fn match_script<'a>(
    context: &AllowContext<'a, '_>,
    script_index: usize,
    shell_rules: &[&'a Rule],
    matches: &mut Vec<AllowMatch<'a>>,
) -> Result<(), NoMatch<'a>> {
    let script = &context.analysis.get_scripts()[script_index];
    ScriptMatcher { context, script, script_index, shell_rules, matches }.match_script()
}

impl<'a> ScriptMatcher<'_, 'a, '_> {
    fn match_script(&mut self) -> Result<(), NoMatch<'a>> {
        let script = self.script;
        self.check_constructs(|owner_index| owner_index.is_some())?;
        let mut coverages = Vec::with_capacity(script.commands.len());
        for command_index in 0..script.commands.len() {
            coverages.push(self.find_coverage(command_index, &coverages)?);
        }
        // The pattern that covers all nested source of the command at `owner_index`.
        let find_covering_pattern = |owner_index: Option<usize>| match coverages[owner_index?] {
            Coverage::Pattern(pattern) if covers_nested_commands(pattern, &script.commands[owner_index?]) => {
                Some(pattern)
            }
            Coverage::Inherited(pattern) => Some(pattern),
            _ => None,
        };
        self.check_constructs(|owner_index| find_covering_pattern(owner_index).is_some())?;
        for redirect in &script.redirects {
            match (find_covering_pattern(redirect.owner_index), &redirect.value) {
                (Some(_), access) if access.target.is_dynamic() => {}
                (Some(pattern), access) => {
                    let owner = redirect.owner_index.map(|index| &script.commands[index]);
                    match self.starts_remote_command(redirect.owner_index) {
                        true => self.match_protected_operand(access, pattern, owner)?,
                        false => self.match_operand(access, pattern, owner)?,
                    }
                }
                (None, access) if access.kind == AccessKind::Write => {
                    self.matches.push(match_access(self.context, &Tool::Write, access)?);
                }
                (None, access) => self.matches.extend(self.match_read(access)?),
            }
        }
        if script.commands.is_empty() {
            // A script of only assignments and tests is read-only.
            let rule = self.find_read_only_rule().filter(|_| script.has_instructions);
            let rule = rule.ok_or_else(|| self.context.reject_call(CallCause::NoCommand))?;
            self.matches.push(AllowMatch { rule, subject: Subject::Script });
        }
        Ok(())
    }

    fn check_constructs(&self, is_covered: impl Fn(Option<usize>) -> bool) -> Result<(), NoMatch<'a>> {
        match self.script.unsupported_constructs.iter().find(|construct| !is_covered(construct.owner_index)) {
            Some(construct) => Err(self.context.reject_call(CallCause::UnsupportedConstruct(&construct.value))),
            None => Ok(()),
        }
    }

    /// `coverages` has an entry for each earlier command, and so for the parent.
    fn find_coverage(&mut self, command_index: usize, coverages: &[Coverage<'a>]) -> Result<Coverage<'a>, NoMatch<'a>> {
        let command = &self.script.commands[command_index];
        // `Bash(timeout 10 make:*)` matches the wrapper itself, and then `make` needs no rule.
        let has_own_pattern = || self.iter_allow_patterns().any(|pattern| match_command(pattern, command).is_some());
        match command.parent_index.map(|index| (coverages[index], &self.script.commands[index])) {
            Some((Coverage::Pattern(pattern), parent)) if includes_nested_command(pattern, parent, command) => {
                self.check_matched_command(command, pattern).map(|()| Coverage::Pattern(pattern))
            }
            Some((Coverage::Pattern(pattern), parent)) if covers_nested_commands(pattern, parent) => {
                self.check_inherited_command(command, pattern)
            }
            Some((Coverage::Inherited(pattern), _)) => self.check_inherited_command(command, pattern),
            _ if command.is_literal_text || (command.is_transparent_wrapper() && !has_own_pattern()) => {
                Ok(Coverage::Intrinsic)
            }
            _ => self.find_command_rule(command_index),
        }
    }

    fn iter_allow_patterns(&self) -> impl Iterator<Item = &'a AllowPattern> {
        self.shell_rules.iter().filter_map(|rule| rule.as_shell_pattern()?.as_allow_pattern())
    }

    fn find_command_rule(&mut self, command_index: usize) -> Result<Coverage<'a>, NoMatch<'a>> {
        let command = &self.script.commands[command_index];
        let (mut pattern_error, mut read_only_error) = (None, None);
        let match_count = self.matches.len();
        for &rule in self.shell_rules {
            let allow_match = AllowMatch { rule, subject: Subject::Command(command) };
            match rule.as_shell_pattern() {
                Some(ShellPattern::ReadOnly) => {
                    self.matches.push(allow_match);
                    match self.check_read_only_command(command_index) {
                        Ok(()) => return Ok(Coverage::Intrinsic),
                        Err(error) => read_only_error = read_only_error.or(Some(error)),
                    }
                }
                Some(ShellPattern::Allow(pattern)) if matches_first_byte(pattern, command) => {
                    let Some(matched_fields) = match_command(pattern, command) else { continue };
                    self.matches.push(allow_match);
                    let result = self.check_matched_command(command, pattern).and_then(|()| match matched_fields {
                        MatchedFields::All => Ok(()),
                        MatchedFields::WithoutIgnoredOptions => {
                            self.check_implied_cd_commands(command, Attribute::Ignored)
                        }
                        MatchedFields::WithoutSelection => {
                            validate_selection(self.script, command_index, self.context.analysis.fs_cache)
                                .map_err(|cause| NoMatch::Command(command, cause))
                                .and_then(|()| self.check_implied_cd_commands(command, Attribute::SelectsPackages))
                        }
                    });
                    match result {
                        Ok(()) => return Ok(Coverage::Pattern(pattern)),
                        Err(error) => pattern_error = Some(error),
                    }
                }
                _ => continue,
            }
            self.matches.truncate(match_count);
        }
        if pattern_error.is_none()
            && is_equivalent_to_redirect(command, self.context.analysis.fs_cache.environment.platform)
        {
            return self.check_redirect_command(command).map(|()| Coverage::Intrinsic);
        }
        // The most specific cause comes first.
        let create_assignment_error = |text| NoMatch::Command(command, CommandCause::Assignment(text));
        Err(pattern_error
            .or_else(|| self.find_blocking_assignment(command).map(create_assignment_error))
            .or(read_only_error)
            .or_else(|| command.find_significant_assignment().map(create_assignment_error))
            .unwrap_or(NoMatch::Subject(Subject::Command(command))))
    }

    /// Like a redirect, `tee` needs `Write` rules, and either an earlier allowed command or `Bash(read-only)`.
    fn check_redirect_command(&mut self, command: &'a CommandAnalysis) -> Result<(), NoMatch<'a>> {
        if self.matches.is_empty() {
            let rule = self.find_read_only_rule().ok_or(NoMatch::Subject(Subject::Command(command)))?;
            self.matches.push(AllowMatch { rule, subject: Subject::Command(command) });
        }
        for access in &command.file_accesses {
            self.matches.push(match_access(self.context, &Tool::Write, access)?);
        }
        Ok(())
    }

    fn find_read_only_rule(&self) -> Option<&'a Rule> {
        self.shell_rules.iter().copied().find(|rule| matches!(rule.as_shell_pattern(), Some(ShellPattern::ReadOnly)))
    }

    /// A cache directory that `pattern` omits needs a `Write` rule, unless it is unprotected and in the workspace.
    fn check_cache_directories(
        &mut self,
        command: &'a CommandAnalysis,
        pattern: &AllowPattern,
    ) -> Result<(), NoMatch<'a>> {
        let context = self.context;
        let caches = command.cache_directories.iter();
        let unnamed_caches =
            caches.filter(|it| !includes_assignment(pattern, &command.assignments[it.assignment_index]));
        for write in unnamed_caches.flat_map(|cache| &cache.writes) {
            if !is_in_workspace(write, context.analysis.fs_cache) || context.get_protection(write).is_some() {
                self.matches.push(match_access(context, &Tool::Write, write)?);
            }
        }
        Ok(())
    }

    /// An assignment without which a pattern would match `command`.
    fn find_blocking_assignment(&self, command: &CommandAnalysis) -> Option<String> {
        let mut patterns = self.iter_allow_patterns().filter(|_| !command.assignments.is_empty());
        let assignment = patterns.find_map(|pattern| {
            match_fields(pattern, command).and_then(|_| find_unmatched_assignment(pattern, command))
        });
        assignment.map(|field| field.text.replace(EXPANSION_PLACEHOLDER, "$…"))
    }

    fn check_read_only_command(&mut self, command_index: usize) -> Result<(), NoMatch<'a>> {
        let command = &self.script.commands[command_index];
        if let Some(reason) = &command.not_read_only_reason {
            return Err(NoMatch::Command(command, CommandCause::NotReadOnly(reason)));
        }
        check_rejection(command)?;
        for access in &command.file_accesses {
            self.matches.extend(self.match_read(access)?);
        }
        if command.is_sql_client() {
            let sender = CommandId { script_index: self.script_index, command_index };
            for sql in self.context.analysis.iter_sql_from(Some(sender)) {
                self.context.match_sql(sql, self.matches)?;
            }
        }
        Ok(())
    }

    /// An unprotected read inside `cwd` or an additional directory needs no rule.
    fn match_read(&self, access: &'a FileAccess) -> Result<Option<AllowMatch<'a>>, NoMatch<'a>> {
        let context = self.context;
        if is_in_workspace(access, context.analysis.fs_cache) && context.get_protection(access).is_none() {
            return Ok(None);
        }
        match_access(context, &Tool::Read, access).map(Some)
    }

    /// Checks the side effects and operands of a command whose words `pattern` matches.
    fn check_matched_command(
        &mut self,
        command: &'a CommandAnalysis,
        pattern: &AllowPattern,
    ) -> Result<(), NoMatch<'a>> {
        let context = self.context;
        let create_side_effect_error = |field_index| NoMatch::Command(command, CommandCause::SideEffect(field_index));
        check_rejection(command)?;
        if allows_arbitrary_code(pattern, command) {
            return Err(NoMatch::Command(command, CommandCause::ArbitraryCode));
        }
        if let Some(field_index) = find_implicit_output_option(pattern, command) {
            return Err(create_side_effect_error(field_index));
        }
        self.check_cache_directories(command, pattern)?;
        for side_effect in &command.side_effects {
            let is_explicit = pattern.is_exact() || includes_field(pattern, command, side_effect.field_index);
            if !is_explicit && side_effect.writes.is_empty() {
                return Err(create_side_effect_error(side_effect.field_index));
            }
            for access in &side_effect.writes {
                if !is_explicit {
                    let result = match_access(context, &Tool::Write, access);
                    self.matches.push(result.map_err(|_| create_side_effect_error(side_effect.field_index))?);
                    continue;
                }
                // A rule with `-delete` covers a recursive write in the workspace, although that contains `.git`.
                let is_workspace_tree = matches!(context.get_protection(access), Some(Protection::Directory))
                    && is_in_workspace(access, context.analysis.fs_cache);
                if !is_workspace_tree {
                    self.match_operand(access, pattern, Some(command))?;
                }
            }
        }
        command.file_accesses.iter().try_for_each(|access| self.match_operand(access, pattern, Some(command)))
    }

    fn check_inherited_command(
        &mut self,
        command: &'a CommandAnalysis,
        pattern: &'a AllowPattern,
    ) -> Result<Coverage<'a>, NoMatch<'a>> {
        if command.uses_known_repository() {
            check_rejection(command)?;
        }
        for access in command.iter_file_accesses().filter(|access| !access.target.is_dynamic()) {
            self.match_operand(access, pattern, Some(command))?;
        }
        Ok(Coverage::Inherited(pattern))
    }

    /// A command's pattern covers its operands, except protected paths and writes outside the workspace.
    fn match_operand(
        &mut self,
        access: &'a FileAccess,
        pattern: &AllowPattern,
        command: Option<&CommandAnalysis>,
    ) -> Result<(), NoMatch<'a>> {
        self.match_protected_operand(access, pattern, command)?;
        // An implied write is inside another write of the same command.
        let is_write = access.kind == AccessKind::Write && !access.is_implied;
        if !is_write
            || covers_write(pattern, access, command, self.context.analysis.fs_cache)
            || self.starts_remote_command(command.and_then(|command| command.parent_index))
        {
            return Ok(());
        }
        let result = match_access(self.context, &Tool::Write, access);
        self.matches.push(result.map_err(|_| NoMatch::Path(access, PathCause::OutsideWorkspace))?);
        Ok(())
    }

    /// Whether the command at `command_index` or an ancestor runs its nested commands in a container or on a host.
    fn starts_remote_command(&self, command_index: Option<usize>) -> bool {
        let commands = &self.script.commands;
        let mut indexes = std::iter::successors(command_index, |&index| commands[index].parent_index);
        indexes.any(|index| commands[index].arguments.has_attribute(Attribute::RemoteCommand))
    }

    /// A protected operand must be named by the pattern or by a file rule.
    fn match_protected_operand(
        &mut self,
        access: &'a FileAccess,
        pattern: &AllowPattern,
        command: Option<&CommandAnalysis>,
    ) -> Result<(), NoMatch<'a>> {
        if access.is_implied && access.kind == AccessKind::Metadata {
            return Ok(());
        }
        let fs_cache = self.context.analysis.fs_cache;
        let is_named = |name: &str| shell_pattern_names_path(pattern, name, access, command, fs_cache);
        let protection = match self.context.get_protection(access) {
            None => return Ok(()),
            Some(Protection::Name(name)) if is_named(&name) => return Ok(()),
            Some(Protection::Directory) if access.kind == AccessKind::Write && pattern.is_exact() => return Ok(()),
            Some(Protection::Unknown) if pattern.is_exact() => return Ok(()),
            Some(protection) => protection,
        };
        let tools: &[Tool] = match access.kind {
            AccessKind::Write => &[Tool::Write],
            AccessKind::Unknown => &[Tool::Read, Tool::Write],
            _ => &[Tool::Read],
        };
        let allow_match = tools.iter().find_map(|tool| match_access(self.context, tool, access).ok());
        self.matches.push(allow_match.ok_or(NoMatch::Path(access, PathCause::Protected(protection)))?);
        Ok(())
    }

    /// `git -C x status` needs the same rules as `cd x && git status`.
    fn check_implied_cd_commands(&self, command: &'a CommandAnalysis, attribute: Attribute) -> Result<(), NoMatch<'a>> {
        let is_allowed = |cd_command: &CommandAnalysis| {
            self.shell_rules.iter().any(|rule| match rule.as_shell_pattern() {
                Some(ShellPattern::Allow(pattern)) => match_command(pattern, cd_command).is_some(),
                Some(ShellPattern::ReadOnly) => {
                    command.get_directory_accesses().iter().all(|access| self.match_read(access).is_ok())
                }
                _ => false,
            })
        };
        match command
            .build_implied_cd_commands(attribute, self.context.analysis.fs_cache)
            .iter()
            .find(|it| !is_allowed(it))
        {
            Some(cd_command) => Err(NoMatch::Command(command, CommandCause::ImpliedCd(cd_command.to_string()))),
            None => Ok(()),
        }
    }
}

fn is_equivalent_to_redirect(command: &CommandAnalysis, platform: Platform) -> bool {
    let arguments = &command.arguments;
    // GNU `tee` writes a file named `-`, and BSD `tee` parses an option after an operand as a file.
    let may_be_dash = |field: &Field| field.text == "-" || field.may_expand_to("-");
    let last_option_index = arguments.options.last().map(|option| option.field_index).max(arguments.separator_index);
    command.spec.has_attribute(Attribute::RedirectsStdin)
        && platform != Platform::Windows
        && command.is_found_on_path()
        && arguments.is_fully_parsed()
        && arguments.operands.first().is_none_or(|operand| last_option_index < Some(operand.field_index))
        && !command.iter_operand_fields().any(may_be_dash)
        && command.find_significant_assignment().is_none()
}

fn check_rejection(command: &CommandAnalysis) -> Result<(), NoMatch<'_>> {
    command
        .rejection_reason
        .as_ref()
        .map_or(Ok(()), |reason| Err(NoMatch::Command(command, CommandCause::Rejected(reason))))
}
