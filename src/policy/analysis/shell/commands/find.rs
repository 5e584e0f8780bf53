//! `find`: the names that its expression selects, the paths that it prints, and the commands of its actions.

use super::analyzer::{AccessContext, CommandAnalyzer, ProgramTraversal, TraversalScope};
use super::find_traversal::build_traversal;
use super::nested::{NestedCommand, NestedCommands};
use super::path_printers::{build_operand_listing, convert_regex_to_glob, substitute_paths};
use crate::policy::analysis::shell::arguments::{Argument, ParsedOption};
use crate::policy::analysis::shell::field::{Expansion, Field};
use crate::policy::analysis::shell::listing::Listing;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::limits::MAX_FIND_ACTIONS;
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::syntax::shell::EXPANSION_PLACEHOLDER;

pub struct Find;

impl CommandAnalyzer for Find {
    /// Omits negated tests and those before `-prune`, which exclude files.
    fn get_name_filters(&self, command: &ParsedCommand) -> Option<Vec<String>> {
        let options = &command.arguments.options;
        let start = options.iter().rposition(|option| option.has_name("-prune")).map_or(0, |index| index + 1);
        let convert_to_glob = |test: &ParsedOption| match test.spec?.value_roles[..] {
            [ArgumentRole::NameGlob] => Some(get_test_value(command, test)?.trim_start_matches("./").to_owned()),
            [ArgumentRole::NameRegex] => Some(convert_regex_to_glob(&get_test_value(command, test)?)),
            _ => None,
        };
        Some(options[start..].iter().filter(|test| !is_negated(command, test)).filter_map(convert_to_glob).collect())
    }

    fn find_nested_commands(&self, command: &ParsedCommand, context: &AccessContext) -> Option<NestedCommands> {
        let (fields, arguments) = (&command.fields, &command.arguments);
        let inherits_directory = !arguments.has_option("-execdir") && !arguments.has_option("-okdir");
        let has_known_paths =
            inherits_directory && arguments.is_fully_parsed() && !arguments.has_attribute(Attribute::ReadsUnnamed);
        let listing = (has_known_paths && !arguments.nested_ranges.is_empty())
            .then(|| self.build_listing(command, context))
            .flatten()
            .map(|listing| Listing { is_passed_as_arguments: true, ..listing });
        let paths = listing.as_ref().map(|listing| listing.get_paths(context.fs_cache));

        let mut nested = NestedCommands::default();
        let mut push_action = |fields| {
            nested.commands.push(NestedCommand {
                inherits_stdin: false,
                inherits_directory,
                ..NestedCommand::new(fields)
            });
        };
        if arguments.nested_ranges.len() > MAX_FIND_ACTIONS {
            push_action(vec![Field::new_unknown()]);
        }
        for range in arguments.nested_ranges.iter().take(MAX_FIND_ACTIONS) {
            let template = &fields[range.field_range.clone()];
            // An inner `-exec` starts a new action if an expansion ends this one, or if this one is a test's value.
            if template.iter().any(|field| field.text.starts_with("-exec") || field.equals_literal("-ok")) {
                push_action(vec![Field::new_unknown()]);
            }
            let mut action = substitute_paths(template, "{}", paths, context.fs_cache);
            let is_batched = fields.get(range.field_range.end).is_some_and(|terminator| terminator.equals_literal("+"));
            if let Some(last) = action.last_mut().filter(|_| is_batched) {
                last.expansion = Expansion::Glob;
            }
            push_action(action);
        }
        if command.iter_operands().any(|operand| may_belong_to_dynamic_action(&operand)) {
            nested.push_unknown_command();
        }
        Some(nested)
    }

    fn build_traversal(&self, command: &ParsedCommand, _scope: &TraversalScope) -> Option<ProgramTraversal> {
        Some(build_traversal(command))
    }

    fn build_listing(&self, command: &ParsedCommand, context: &AccessContext) -> Option<Listing> {
        build_operand_listing(command, self, context, ".")
    }
}

/// Whether `operand` can be part of an action that an expansion starts or contains.
fn may_belong_to_dynamic_action(Argument { field_index, field, .. }: &Argument) -> bool {
    field.equals_literal(";")
        || field.equals_literal("{}")
        || (*field_index > 1 && field.expansion == Expansion::Split && field.may_be_option())
}

fn is_negated(command: &ParsedCommand, test: &ParsedOption) -> bool {
    matches!(command.fields[test.field_index - 1].text.as_str(), "!" | "-not")
}

/// The value of `test`, with `*` for each placeholder.
fn get_test_value(command: &ParsedCommand, test: &ParsedOption) -> Option<String> {
    Some(test.get_value(&command.fields)?.text.replace(EXPANSION_PLACEHOLDER, "*"))
}
