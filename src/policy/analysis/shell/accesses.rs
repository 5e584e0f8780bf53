//! Derives the file accesses and hosts of a command from the roles of its arguments.

use std::borrow::Cow;
use std::rc::Rc;

use super::arguments::{Argument, OptionForm, ParsedOption};
use super::commands::{CommandAnalyzer, convert_regex_to_glob, record_tree_reads};
use super::field::{Expansion, Field};
use super::parsed_command::ParsedCommand;
use super::paths::{PathResolver, create_unnamed_access};
use super::side_effects::SideEffect;
use super::urls;
use super::writes::{enter_output_directory, find_implicit_writes, resolve_destination, resolve_with_effect};
use crate::policy::base::limits::{MAX_NAME_FILTERS, MAX_SUBCOMMAND_FIELD_INDEX, MAX_UNDEDUPLICATED_FIELD_INDEX};
use crate::policy::base::{Platform, wildcard};
use crate::policy::fs::{AccessKind, FileAccess, Traversal, WriteEffect};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;
use crate::policy::traversal::CopiedFiles;

/// Subcommands of many programs that are also common directory names.
#[rustfmt::skip]
const COMMON_SUBCOMMANDS: [&str; 20] = [
    "build", "test", "run", "dev", "start", "deploy", "lint", "check", "generate", "migrate", "docs", "config", "logs", "cache",
    "coverage", "release", "package", "env", "db", "init",
];
/// Suffixes of unlisted options whose value is not a path to access.
const NON_PATH_OPTION_SUFFIXES: [&str; 10] =
    ["exclude", "exclude-dir", "ignore", "skip", "message", "title", "description", "pattern", "grep", "filter"];

#[derive(Default)]
pub struct CommandAccesses {
    /// The accesses that a rule for the program covers. Those of the working directories come first.
    pub file_accesses: Vec<FileAccess>,
    /// The writes of a program with the `reader` attribute.
    pub side_effects: Vec<SideEffect>,
    /// `None` is a dynamic host.
    pub hosts: Vec<Option<String>>,
}

/// Whether `command` can output the bytes of a binary file, from which another command can decompress a Git object.
fn can_reproduce_files(command: &ParsedCommand) -> bool {
    let arguments = &command.arguments;
    let is_text_search = || {
        arguments.spec.is_reader()
            && arguments.spec.roles().contains(&ArgumentRole::Pattern)
            && !["-a", "--binary-files", "--null-data"].iter().any(|name| arguments.has_option(name))
    };
    arguments.has_attribute(Attribute::WritesArchive)
        || !(command.spec.has_attribute(Attribute::UsesRepository) || is_text_search())
}

/// `resolver` must have the directories of `command`.
pub fn find_accesses(
    command: &ParsedCommand,
    analyzer: &dyn CommandAnalyzer,
    resolver: &mut PathResolver,
) -> CommandAccesses {
    let arguments = &command.arguments;
    let earlier_file_sets = can_reproduce_files(command).then(|| std::mem::take(resolver.file_sets));
    let read_kind = match () {
        _ if command.reads_only_metadata() => AccessKind::Metadata,
        _ if arguments.has_attribute(Attribute::OmitsContents) && !command.has_conflicting_modes() => {
            AccessKind::ReadWithoutOutput
        }
        _ => AccessKind::Read,
    };
    let traversal = arguments.has_attribute(Attribute::Recursive).then(|| build_traversal(command, analyzer));
    let result =
        CommandAccesses { file_accesses: find_implied_accesses(command, resolver), ..CommandAccesses::default() };
    let mut collector = AccessCollector {
        command,
        analyzer,
        resolver,
        has_read_only_spec: arguments.spec.has_attribute(Attribute::ReadOnly),
        read_kind,
        traversal: traversal.as_ref(),
        first_file_index: command.iter_operands().find(is_file_operand).map(|operand| operand.field_index),
        result,
    };
    collector.collect_arguments();
    collector.collect_unlisted_option_values();
    let mut result = collector.result;
    result.file_accesses.extend(find_implicit_writes(command, resolver));
    result.file_accesses.extend(analyzer.find_command_accesses(command, resolver));
    record_tree_reads(command, analyzer, resolver);
    if let Some(earlier_file_sets) = earlier_file_sets {
        let copied_sets = std::mem::replace(resolver.file_sets, earlier_file_sets);
        resolver.file_sets.extend(copied_sets.into_iter().map(|file_set| Rc::new(CopiedFiles(file_set)) as _));
    }
    if arguments.has_attribute(Attribute::ReadsUnnamed) {
        result.file_accesses.push(create_unnamed_access(AccessKind::Read));
    }
    result.hosts.extend(arguments.has_attribute(Attribute::FetchesUnnamed).then_some(None));
    result
}

fn build_traversal(command: &ParsedCommand, analyzer: &dyn CommandAnalyzer) -> Traversal {
    let filters = analyzer.get_name_filters(command).unwrap_or_else(|| {
        command
            .iter_arguments()
            .flat_map(|argument| convert_to_name_filters(&argument))
            .take(MAX_NAME_FILTERS + 1)
            .collect()
    });
    Traversal {
        filters: if filters.len() > MAX_NAME_FILTERS { vec![".*".to_owned()] } else { filters },
        follows_symlinks: command.arguments.has_attribute(Attribute::FollowsSymlinks),
        skips_git_directory: command.spec.has_attribute(Attribute::UsesRepository),
        is_name_search: command.spec.has_attribute(Attribute::SearchesNames)
            && command.arguments.nested_ranges.is_empty(),
    }
}

/// The accesses of the working directories, followed by that of the program's own file.
fn find_implied_accesses(command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
    let program = &command.fields[0];
    let program_accesses = if program.is_literal() && !command.is_found_on_path() {
        let directories = command.caller_directories.as_ref().unwrap_or(&command.directories);
        resolver.with_directories(directories).resolve_field(program, AccessKind::ReadWithoutOutput, None)
    } else {
        Vec::new()
    };
    let mut accesses = match () {
        _ if command.spec.has_attribute(Attribute::UsesRepository) => {
            resolver.resolve_working_directories(AccessKind::Metadata)
        }
        _ if command.caller_directories.is_some() => resolver.resolve_working_directories(AccessKind::Unknown),
        _ => Vec::new(),
    };
    accesses.extend(program_accesses);
    accesses.iter_mut().for_each(|access| (access.is_certain, access.is_implied) = (false, true));
    accesses
}

struct AccessCollector<'a, 'r> {
    command: &'a ParsedCommand,
    analyzer: &'a dyn CommandAnalyzer,
    resolver: &'a mut PathResolver<'r>,
    has_read_only_spec: bool,
    /// The access kind of operands with the role `read`.
    read_kind: AccessKind,
    /// Set if the command is recursive.
    traversal: Option<&'a Traversal>,
    first_file_index: Option<usize>,
    result: CommandAccesses,
}

impl AccessCollector<'_, '_> {
    fn collect_arguments(&mut self) {
        let command = self.command;
        let is_reader = command.arguments.spec.is_reader();
        let is_in_place = |option: &&ParsedOption| {
            option.has_attribute(Attribute::InPlace) || self.analyzer.is_in_place_option(command, option)
        };
        let in_place_option = command.arguments.options.iter().find(is_in_place);
        let (mut in_place_writes, mut seen_operands) = (Vec::new(), foldhash::HashSet::default());
        for argument in command.iter_arguments().chain(get_default_operand(command)) {
            let key = (argument.role, command.fields[argument.field_index].text.as_str());
            if self.can_deduplicate(&argument) && !seen_operands.insert(key) {
                continue;
            }
            let accesses = self.resolve_argument(&argument);
            if argument.role == ArgumentRole::Write && is_reader && !accesses.is_empty() {
                self.result.side_effects.push(SideEffect { field_index: argument.field_index, writes: accesses });
            } else {
                self.result.file_accesses.extend(accesses);
            }
            if in_place_option.is_some() && is_file_operand(&argument) {
                in_place_writes.extend(self.resolver.resolve_field(&argument.field, AccessKind::Write, self.traversal));
            }
        }
        // A recursive edit such as `find . -name '*.pyc' -delete` writes only some of the files below its root.
        in_place_writes.iter_mut().for_each(|write| write.is_certain &= write.traversal.is_none());
        match in_place_option {
            Some(option) if is_reader => {
                self.result.side_effects.push(SideEffect { field_index: option.field_index, writes: in_place_writes });
            }
            _ => self.result.file_accesses.extend(in_place_writes),
        }
    }

    fn can_deduplicate(&self, argument: &Argument) -> bool {
        argument.field_index > MAX_UNDEDUPLICATED_FIELD_INDEX
            && argument.is_operand
            && argument.role != ArgumentRole::Revision
            && argument.field.is_literal()
            && !self.has_read_only_spec
            && self.resolver.has_budget()
    }

    /// Returns the file accesses of `argument`, and records its hosts in `result`.
    fn resolve_argument(&mut self, argument: &Argument) -> Vec<FileAccess> {
        let is_remote_operand = argument.is_operand && self.command.arguments.has_attribute(Attribute::RemoteOperands);
        if let Some(host) = is_remote_operand.then(|| urls::find_remote_host(&argument.field)).flatten() {
            self.result.hosts.push(host);
            return Vec::new();
        }
        if argument.role != ArgumentRole::Url && !self.resolver.has_budget() {
            return Vec::new();
        }
        let traversal = self.traversal.filter(|_| argument.is_operand);
        let mut accesses = match argument.role {
            ArgumentRole::Script => self.analyzer.find_script_accesses(&argument.field, self.resolver),
            _ => self.analyzer.find_argument_accesses(self.command, argument, traversal, self.resolver),
        };
        let role_accesses = self.resolve_by_role(argument, traversal);
        if accesses.is_empty() {
            return role_accesses;
        }
        accesses.extend(role_accesses);
        accesses
    }

    fn resolve_by_role(&mut self, argument: &Argument, traversal: Option<&Traversal>) -> Vec<FileAccess> {
        let (field, resolver) = (argument.field.as_ref(), &mut *self.resolver);
        match argument.role {
            ArgumentRole::Read if argument.is_operand => {
                // Unlike the size that `wc` prints, the result of `grep -l` or `grep -c` can reveal a file's contents.
                if self.read_kind == AccessKind::ReadWithoutOutput {
                    resolver.record_listed_files(field);
                }
                resolver.resolve_field(field, self.read_kind, traversal)
            }
            ArgumentRole::Read | ArgumentRole::SqlFile => resolver.resolve_field(field, AccessKind::Read, None),
            ArgumentRole::ReadWithoutOutput => resolver.resolve_field(field, AccessKind::ReadWithoutOutput, traversal),
            ArgumentRole::Metadata => resolver.resolve_field(field, AccessKind::Metadata, traversal),
            ArgumentRole::Directory if argument.is_operand => resolver.resolve_field(field, AccessKind::Metadata, None),
            ArgumentRole::Write if self.command.spec.has_attribute(Attribute::Removes) => {
                resolve_with_effect(field, WriteEffect::Remove, traversal, resolver)
            }
            ArgumentRole::Write => resolver.resolve_field(field, AccessKind::Write, traversal),
            ArgumentRole::Move => {
                let mut accesses = resolver.resolve_field(field, AccessKind::ReadWithoutOutput, traversal);
                accesses.extend(resolve_with_effect(field, WriteEffect::MoveAway, traversal, resolver));
                accesses
            }
            ArgumentRole::Destination => resolve_destination(self.command, field, resolver),
            ArgumentRole::Url => self.resolve_url(field),
            ArgumentRole::Data => (urls::find_data_file(field))
                .map_or_else(Vec::new, |file| resolver.resolve_field(&file, AccessKind::Read, None)),
            ArgumentRole::Code => resolver.find_possible_paths_in_code(field),
            ArgumentRole::Path if is_unlikely_path(argument, self.command) => Vec::new(),
            ArgumentRole::Path => {
                self.result.hosts.extend(urls::find_url_host(field).map(Some));
                let mut accesses = resolver.find_possible_paths(field);
                accesses.iter_mut().for_each(|access| access.traversal = traversal.cloned());
                accesses
            }
            // `CommandAnalyzer::find_argument_accesses` resolves these.
            ArgumentRole::Revision | ArgumentRole::WritePathspec | ArgumentRole::LineRange => Vec::new(),
            _ => self.resolve_text_argument(argument),
        }
    }

    /// Handles the cases in which an argument whose role is not a path can still be one.
    fn resolve_text_argument(&mut self, argument: &Argument) -> Vec<FileAccess> {
        let (field, arguments) = (argument.field.as_ref(), &self.command.arguments);
        // If the field splits, its later arguments are file operands.
        let may_split_into_files = arguments.first_dynamic_index.is_some() && field.may_split();
        if arguments.spec.roles().last() == Some(&ArgumentRole::Read)
            && (may_split_into_files || (!argument.is_operand && self.may_be_file_operand(argument)))
        {
            return self.resolver.resolve_field(field, self.read_kind, None);
        }
        if self.has_read_only_spec {
            let lists_directory = field.is_glob() && field.text.contains('/');
            return if lists_directory {
                self.resolver.resolve_field(field, AccessKind::Metadata, None)
            } else {
                Vec::new()
            };
        }
        // The specs of large tools do not describe the operands of each subcommand.
        let may_be_path = argument.is_operand
            && matches!(argument.role, ArgumentRole::Text | ArgumentRole::MakeTarget)
            && field.text.contains(['/', '.'])
            && arguments.nested_ranges.is_empty()
            && !arguments.has_attribute(Attribute::Interpreter);
        if !may_be_path {
            return Vec::new();
        }
        self.result.hosts.extend(urls::find_url_host(field).map(Some));
        let is_file = field.is_literal() && self.resolver.may_exist(field.text.rsplit('=').next().unwrap_or_default());
        if is_file { self.resolver.find_possible_paths(field) } else { Vec::new() }
    }

    /// Whether the program can parse the option value `value` as a file operand.
    fn may_be_file_operand(&self, value: &Argument) -> bool {
        let (command, options) = (self.command, &self.command.arguments.options);
        // In `nl -d -b x`, the unlisted `-d` can take `-b` as its value, which makes `x` a file.
        let previous = options[..options.partition_point(|option| option.field_index < value.field_index)].last();
        let follows_unlisted_option =
            previous.is_some_and(|option| option.spec.is_none() && option.field_index + 1 >= value.field_index);
        // Most BSD programs parse every field after the first file as another file.
        let follows_file = self.resolver.fs_cache.environment.platform == Platform::MacOs
            && self.first_file_index.is_some_and(|index| index < value.field_index)
            && !command.spec.has_attribute(Attribute::PermutesOptions);
        follows_file || (follows_unlisted_option && command.arguments.has_attribute(Attribute::AnyOption))
    }

    fn resolve_url(&mut self, url: &Field) -> Vec<FileAccess> {
        if let Some(file) = urls::parse_file_url(url) {
            return self.resolver.resolve_field(&file, AccessKind::Read, None);
        }
        self.result.hosts.extend(urls::parse_hosts(url));
        let arguments = &self.command.arguments;
        let uses_default_name =
            arguments.has_attribute(Attribute::Downloads) && !arguments.has_attribute(Attribute::ReplacesDestination);
        let file = uses_default_name.then(|| urls::get_download_name(url)).flatten();
        let Some(file) = file else { return Vec::new() };
        let directories = enter_output_directory(self.command, self.resolver);
        self.resolver.with_directories(&directories).resolve_field(&file, AccessKind::Write, None)
    }

    /// Records the possible paths in the attached values of unlisted options, such as `--config=a.yml`.
    fn collect_unlisted_option_values(&mut self) {
        let (fields, arguments) = (&self.command.fields, &self.command.arguments);
        if self.has_read_only_spec || !arguments.nested_ranges.is_empty() {
            return;
        }
        for option in
            arguments.options.iter().filter(|option| option.spec.is_none() && option.form != OptionForm::Short)
        {
            let has_attached_value = option.value_position.is_some_and(|(index, _)| index == option.field_index);
            if has_attached_value && !is_non_path_option(&option.name) {
                self.result.file_accesses.extend(self.resolver.find_possible_paths(&fields[option.field_index]));
            }
        }
    }
}

/// The operand `.`, if the command defaults to its working directory and can have no path operand at run time.
fn get_default_operand(command: &ParsedCommand) -> Option<Argument<'static>> {
    let may_be_absent =
        |file: Argument| file.field.expansion == Expansion::Split || file.role == ArgumentRole::Revision;
    let may_have_no_path =
        command.has_conflicting_modes() || command.iter_operands().filter(is_file_operand).all(may_be_absent);
    if !command.defaults_to_cwd() || !may_have_no_path {
        return None;
    }
    let role = match command.arguments.spec.roles().last() {
        Some(&role @ (ArgumentRole::Metadata | ArgumentRole::WritePathspec)) => role,
        _ => ArgumentRole::Read,
    };
    Some(Argument { field_index: 0, role, field: Cow::Owned(Field::from_literal(".")), is_operand: true })
}

fn is_file_operand(argument: &Argument) -> bool {
    use ArgumentRole::{Metadata, Read, Revision, WritePathspec};
    argument.is_operand && matches!(argument.role, Read | Metadata | Revision | WritePathspec)
}

/// Whether `argument` is probably a subcommand, or a value such as the one in `--exclude node_modules`.
fn is_unlikely_path(argument: &Argument, command: &ParsedCommand) -> bool {
    let is_subcommand = argument.field_index <= MAX_SUBCOMMAND_FIELD_INDEX
        && !command.arguments.attributes.contains_any(&[Attribute::UnorderedOperands, Attribute::Interpreter])
        && COMMON_SUBCOMMANDS.iter().any(|name| argument.field.equals_literal(name));
    let previous = &command.fields[argument.field_index.saturating_sub(1)].text;
    let is_option_value = previous.starts_with("--") && !previous.contains('=') && is_non_path_option(previous);
    argument.is_operand && (is_subcommand || is_option_value)
}

fn is_non_path_option(name: &str) -> bool {
    let lowercase_name = name.to_ascii_lowercase();
    !name.starts_with("--no-") && NON_PATH_OPTION_SUFFIXES.iter().any(|suffix| lowercase_name.ends_with(suffix))
}

/// The globs by which `argument` selects files.
fn convert_to_name_filters(argument: &Argument) -> Vec<String> {
    let get_text = || argument.field.text.replace(EXPANSION_PLACEHOLDER, "*");
    match argument.role {
        ArgumentRole::NameGlob if !argument.field.text.starts_with('!') => {
            let text = get_text();
            wildcard::expand_filter(text.rsplit(':').next().unwrap_or(&text))
        }
        ArgumentRole::Extension => vec![format!("*.{}", get_text().trim_start_matches('.'))],
        ArgumentRole::NameRegex => vec![convert_regex_to_glob(&get_text())],
        _ => Vec::new(),
    }
}
