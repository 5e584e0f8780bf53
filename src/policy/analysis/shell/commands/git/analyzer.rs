//! The analyzer for `git` and all its subcommands.

use super::alias::expand_alias;
use super::config::{find_config_accesses, is_output_setting};
use super::output::{build_repository_listing, convert_pathspec_roots, predict_subcommand_output};
use super::pathspec::resolve_revision;
use super::push::may_push_by_default;
use crate::policy::analysis::shell::arguments::{Argument, Operand};
use crate::policy::analysis::shell::commands::analyzer::{AccessContext, CommandAnalyzer};
use crate::policy::analysis::shell::commands::nested::NestedCommands;
use crate::policy::analysis::shell::commands::path_printers::build_operand_listing;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::RejectionReason;
use crate::policy::fs::{AccessKind, FileAccess, FileSystemCache, Traversal};
use crate::policy::git::{RepositoryLocation, locate_repository};
use crate::policy::specs::{ArgumentRole, Attribute, OptionSpec};

pub struct Git;

impl CommandAnalyzer for Git {
    fn find_argument_accesses(
        &self,
        command: &ParsedCommand,
        argument: &Argument,
        traversal: Option<&Traversal>,
        resolver: &mut PathResolver,
    ) -> Vec<FileAccess> {
        let (field, arguments) = (argument.field.as_ref(), &command.arguments);
        match argument.role {
            // `git rm --cached` and `git clean --dry-run` leave the work tree unchanged.
            ArgumentRole::WritePathspec if arguments.has_attribute(Attribute::OmitsContents) => {
                resolver.resolve_field(field, AccessKind::Metadata, None)
            }
            ArgumentRole::WritePathspec => resolve_revision(field, true, AccessKind::Write, traversal, resolver),
            ArgumentRole::Revision => {
                let follows_separator = arguments.separator_index.is_some_and(|index| index < argument.field_index);
                // `git blame` takes a path that is only in a revision without `--`.
                let is_path = follows_separator || arguments.spec.name == "blame";
                let is_in_place = arguments.has_attribute(Attribute::InPlace);
                let kind = if is_in_place { AccessKind::Write } else { AccessKind::ReadWithoutOutput };
                resolve_revision(field, is_path, kind, traversal, resolver)
            }
            ArgumentRole::LineRange => {
                let file = field.get_single_text().and_then(|text| text.rsplit(':').next()).map(Field::from_literal);
                resolver.resolve_field(file.as_ref().unwrap_or(field), AccessKind::ReadWithoutOutput, None)
            }
            _ => Vec::new(),
        }
    }

    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let is_config = command.arguments.operands.first().is_some_and(|operand| operand.subcommand == Some("config"));
        if is_config { find_config_accesses(command, resolver) } else { Vec::new() }
    }

    /// A new `HEAD` file can turn its directory into a bare repository.
    fn get_control_file_name(&self) -> Option<&'static str> {
        Some("HEAD")
    }

    fn find_side_effect_indexes(&self, command: &ParsedCommand) -> Vec<usize> {
        let may_execute_program = |value: &Argument| match value.role {
            ArgumentRole::Setting => !is_output_setting(&value.field),
            ArgumentRole::GitFormat => may_verify_signature(&value.field),
            _ => false,
        };
        command.iter_option_values().filter(may_execute_program).map(|value| value.field_index).collect()
    }

    fn find_rejection_reason(&self, command: &ParsedCommand, fs_cache: &FileSystemCache) -> Option<RejectionReason> {
        command.directories.iter().find_map(|directory| {
            let Some(directory) = directory else { return Some(RejectionReason::UnknownRepository) };
            let may_be_bare = matches!(locate_repository(directory, fs_cache), None | Some(RepositoryLocation::Bare));
            may_be_bare.then(|| RejectionReason::BareRepository(directory.as_str().into()))
        })
    }

    fn find_nested_commands(&self, command: &ParsedCommand, context: &AccessContext) -> Option<NestedCommands> {
        expand_alias(command, context.fs_cache)
    }

    fn predict_output(&self, command: &ParsedCommand, context: &AccessContext) -> Option<Value> {
        predict_subcommand_output(command, context.fs_cache)
    }

    fn creates_archive(&self, command: &ParsedCommand) -> bool {
        command.arguments.spec.name == "archive"
    }

    fn build_listing(&self, command: &ParsedCommand, context: &AccessContext) -> Option<Listing> {
        build_repository_listing(command, true, context.fs_cache)
            .or_else(|| convert_pathspec_roots(build_operand_listing(command, self, context, "")?))
    }

    /// `HEAD:main`, `+main` and `refs/heads/main` all push to `main`.
    fn compare_operand(
        &self,
        command: &ParsedCommand,
        operand: &Operand,
        _rule_text: &str,
        matches_rule: &dyn Fn(&str) -> bool,
    ) -> Option<bool> {
        let refspec = &command.fields[operand.field_index].text;
        let branch = refspec.rsplit([':', '+']).next().map(|name| name.trim_start_matches("refs/heads/"));
        (command.arguments.spec.name == "push").then(|| matches_rule(refspec) || branch.is_some_and(matches_rule))
    }

    /// `git push origin +main` implies `--force`, `git push origin :main` implies `--delete`, and `--mirror` both.
    fn implies_option(&self, command: &ParsedCommand, option: &OptionSpec) -> bool {
        let has_refspec = |prefix: char| command.iter_operand_fields().any(|field| field.text.starts_with(prefix));
        let has_option = |name: &str| command.arguments.has_option(name);
        command.arguments.spec.name == "push"
            && match option.names.last().copied() {
                Some("--force") => has_refspec('+') || has_option("--mirror"),
                Some("--delete") => has_refspec(':') || has_option("--mirror") || has_option("--prune"),
                _ => false,
            }
    }

    /// `git push --all`, `--mirror` and a refspec pattern can push any branch. Of several operands of a rule, the first
    /// is the remote.
    fn implies_operand(&self, command: &ParsedCommand, operand_index: usize, operand_count: usize) -> bool {
        let arguments = &command.arguments;
        let is_named_remote =
            || operand_index == 0 && operand_count > 1 && command.iter_operand_fields().next().is_some();
        let is_pattern = |field: &Field| field.text.contains('*') || field.text.trim_start_matches('+') == ":";
        arguments.spec.name == "push"
            && !is_named_remote()
            && (arguments.has_option("--all")
                || arguments.has_option("--mirror")
                || command.iter_operand_fields().any(is_pattern))
    }

    fn may_default_to_operand(
        &self,
        command: &ParsedCommand,
        entered_branches: &[Field],
        matches_rule: &dyn Fn(&str) -> bool,
        fs_cache: &FileSystemCache,
    ) -> bool {
        command.arguments.spec.name == "push" && may_push_by_default(command, entered_branches, matches_rule, fs_cache)
    }

    /// `git -c alias.p=push p` runs `git push`.
    fn can_redefine_subcommand(&self, command: &ParsedCommand, fs_cache: &FileSystemCache) -> bool {
        let is_alias = |value: Argument| {
            value.role == ArgumentRole::Setting && value.field.text.to_ascii_lowercase().starts_with("alias.")
        };
        fs_cache.consume_budget(command.arguments.options.len()).is_none() || command.iter_option_values().any(is_alias)
    }
}

/// Printing or sorting by a signature executes `gpg`.
fn may_verify_signature(format: &Field) -> bool {
    let references_signature = |text: &String| {
        let mut placeholders = text.split('%').skip(1).map(|rest| rest.trim_start_matches(['+', '-', ' ']));
        text.contains("signature") || placeholders.any(|name| name.starts_with('G'))
    };
    format.get_possible_texts().is_none_or(|texts| texts.iter().any(references_signature))
}
