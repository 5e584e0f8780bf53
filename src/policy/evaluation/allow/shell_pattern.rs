//! Compares the words of an `AllowPattern` with the fields of a command.

use super::package_selection::list_unselected_fields;
use crate::policy::analysis::shell::{CommandAnalysis, Field, Operand, ParsedOption, variables};
use crate::policy::base::limits::MAX_NAMED_NESTED_COMMANDS;
use crate::policy::base::wildcard;
use crate::policy::rules::RuleWord;
use crate::policy::rules::shell::{AllowPattern, WORD_SEPARATOR};
use crate::policy::specs::{ArgumentRole, Attribute, CacheContents};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MatchedFields {
    All,
    /// All except leading options with `Attribute::Ignored`, such as Git's `--no-pager` and `-C`.
    WithoutIgnoredOptions,
    /// All except the arguments with `Attribute::SelectsPackages`, such as pnpm's `--filter`.
    WithoutSelection,
}

/// A fast precondition of `match_command`, which most rules fail.
pub fn matches_first_byte(pattern: &AllowPattern, command: &CommandAnalysis) -> bool {
    pattern.first_byte.is_none_or(|byte| command.fields[0].text.as_bytes().first() == Some(&byte))
}

pub fn match_command(pattern: &AllowPattern, command: &CommandAnalysis) -> Option<MatchedFields> {
    match_fields(pattern, command).filter(|_| matches_assignments(pattern, command))
}

/// Ignores the assignments before the command.
pub fn match_fields(pattern: &AllowPattern, command: &CommandAnalysis) -> Option<MatchedFields> {
    let program = &command.fields[0];
    let has_program_prefix =
        pattern.ignores_program_case || program.text.starts_with(pattern.words[0].get_literal_prefix());
    if !has_program_prefix || !program.is_literal() {
        return None;
    }
    if matches_words(pattern, command.fields.iter()) {
        return Some(MatchedFields::All);
    }
    if command.arguments.has_attribute(Attribute::SelectsPackages) && !pattern.is_exact() {
        let fields = list_unselected_fields(command)?;
        return matches_words(pattern, fields.into_iter()).then_some(MatchedFields::WithoutSelection);
    }
    let next_index = command.arguments.find_last_ignored_index()? + 1;
    // No other option may precede the subcommand.
    let is_subcommand_next =
        command.arguments.operands.first().is_some_and(|operand| operand.field_index == next_index);
    (is_subcommand_next && matches_words(pattern, [program].into_iter().chain(&command.fields[next_index..])))
        .then_some(MatchedFields::WithoutIgnoredOptions)
}

fn matches_assignments(pattern: &AllowPattern, command: &CommandAnalysis) -> bool {
    pattern.assignments.iter().all(|word| command.assignments.iter().any(|field| matches_assignment(word, field)))
        && find_unmatched_assignment(pattern, command).is_none()
}

/// The first assignment before `command` that has side effects, other than the writes of a cache directory, and that
/// `pattern` does not include.
pub fn find_unmatched_assignment<'c>(pattern: &AllowPattern, command: &'c CommandAnalysis) -> Option<&'c Field> {
    // An exact pattern fixes the code that runs, which a cache of code can replace.
    let is_covered_cache = |index: usize| {
        let mut caches = command.cache_directories.iter();
        caches.any(|it| it.assignment_index == index && (it.contents == CacheContents::Data || !pattern.is_exact()))
    };
    let is_unmatched = |&(index, field): &(usize, &Field)| {
        !variables::is_side_effect_free(field) && !includes_assignment(pattern, field) && !is_covered_cache(index)
    };
    command.assignments.iter().enumerate().find(is_unmatched).map(|(_, field)| field)
}

pub fn includes_assignment(pattern: &AllowPattern, assignment: &Field) -> bool {
    pattern.assignments.iter().any(|word| matches_assignment(word, assignment))
}

fn matches_assignment(word: &RuleWord, field: &Field) -> bool {
    field.is_literal() && word.matches_text(&field.text)
}

fn matches_words<'f>(pattern: &AllowPattern, mut fields: impl Iterator<Item = &'f Field> + Clone) -> bool {
    let Some(joined_pattern) = &pattern.joined_pattern else {
        let matches_next_field = |(index, word): (usize, &RuleWord)| {
            fields.next().is_some_and(|field| {
                let ignores_case = index == 0 && pattern.ignores_program_case;
                (word.text == field.text || (ignores_case && word.text.eq_ignore_ascii_case(&field.text)))
                    && field.is_literal()
                    && word.has_tilde == (field.has_tilde && field.text.starts_with('~'))
            })
        };
        return pattern.words.iter().enumerate().all(matches_next_field)
            && (pattern.is_prefix || fields.next().is_none());
    };
    // `scripts/*` must not match a path that leaves the directory, and `?` must not match an expansion.
    let has_wildcard_word_with = |c: char| pattern.words.iter().any(|word| word.has_wildcard && word.text.contains(c));
    let (has_directory, has_single_char_wildcard) = (has_wildcard_word_with('/'), has_wildcard_word_with('?'));
    let has_parent_component = |text: &String| text.contains("/../") || text.ends_with("/..");
    let is_excluded = |field: &Field| {
        (has_directory && field.get_possible_texts().is_none_or(|texts| texts.iter().any(has_parent_component)))
            || (has_single_char_wildcard && !field.is_literal())
    };
    if fields.clone().any(is_excluded) {
        return false;
    }
    let text = fields.map(|field| field.text.as_str()).collect::<Vec<_>>().join(WORD_SEPARATOR);
    wildcard::matches_text(joined_pattern, &text)
        || (pattern.is_prefix && wildcard::matches_text(&format!("{joined_pattern}{WORD_SEPARATOR}*"), &text))
}

/// Whether the rule explicitly contains the field at `field_index`, as opposed to matching it with a wildcard.
pub fn includes_field(pattern: &AllowPattern, command: &CommandAnalysis, field_index: usize) -> bool {
    let field = &command.fields[field_index];
    let starts_with_option_name = |prefix: &str| {
        let mut options = command.arguments.options.iter().filter(|option| option.field_index == field_index);
        options.next_back().is_some_and(|option| prefix.starts_with(&option.name)) && options.next().is_none()
    };
    // `FILE=*` includes the `make` operand that assigns that variable, unless a shell could interpret the value.
    let starts_with_variable_name = |prefix: &str| {
        let is_inert = |c: char| c.is_alphanumeric() || "_-./:,@+=".contains(c);
        let is_task_operand = |it: &Operand| it.field_index == field_index && it.role == ArgumentRole::MakeTarget;
        prefix.contains('=')
            && command.arguments.operands.iter().any(is_task_operand)
            && field.is_literal()
            && field.text.chars().all(is_inert)
    };
    let starts_with_name = |prefix: &str| starts_with_option_name(prefix) || starts_with_variable_name(prefix);
    let is_explicit = |word: &&RuleWord| match word.has_wildcard {
        true => word.matches_text(&field.text) && starts_with_name(word.get_literal_prefix()),
        false => field.equals_literal(&word.text),
    };
    let Some(word) = pattern.words.iter().find(is_explicit) else { return false };
    // One `-exec` in the rule does not cover a second one in the command.
    let word_count = pattern.words.iter().filter(is_explicit).count();
    command.fields.iter().filter(|field| word.matches_text(&field.text)).nth(word_count).is_none()
}

/// Whether the rule covers every command that `command` starts, as `Bash(uv run:*)` does.
pub fn covers_nested_commands(pattern: &AllowPattern, command: &CommandAnalysis) -> bool {
    command.covers_nested_commands() && !pattern.words[0].has_wildcard
}

/// Whether the rule explicitly contains `nested`, which `parent` starts, as `Bash(xargs rm:*)` does.
pub fn includes_nested_command(pattern: &AllowPattern, parent: &CommandAnalysis, nested: &CommandAnalysis) -> bool {
    let is_included = |start: usize| {
        let ends_with_action = || {
            parent.arguments.has_attribute(Attribute::TerminatedCommand)
                && pattern.words.last().is_some_and(|word| parent.fields[start - 1].equals_literal(&word.text))
        };
        parent.fields.get(start).is_some_and(|field| field.equals_literal(&nested.fields[0].text))
            && (includes_field(pattern, parent, start)
                || (ends_with_action() && includes_field(pattern, parent, start - 1)))
    };
    parent
        .arguments
        .nested_ranges
        .iter()
        .take(MAX_NAMED_NESTED_COMMANDS)
        .any(|range| is_included(range.field_range.start))
}

/// Whether a wildcard program would allow arbitrary code, as `* --version` would for `python -c … --version`.
pub fn allows_arbitrary_code(pattern: &AllowPattern, command: &CommandAnalysis) -> bool {
    let (program, arguments) = (&pattern.words[0], &command.arguments);
    program.has_wildcard
        && program.get_literal_prefix().is_empty()
        && (arguments.options.iter().any(|option| has_value_role(option, ArgumentRole::Code))
            || (arguments.has_attribute(Attribute::Interpreter) && command.fields.len() > 2))
}

/// The field index of an option that writes a file, and that only a wildcard before the rule's last word matches.
pub fn find_implicit_output_option(pattern: &AllowPattern, command: &CommandAnalysis) -> Option<usize> {
    if !pattern.words.iter().rev().skip(1).any(|word| word.has_wildcard) || !command.covers_nested_commands() {
        return None;
    }
    let output_options = command.arguments.options.iter().filter(|option| has_value_role(option, ArgumentRole::Write));
    output_options.map(|option| option.field_index).find(|&index| !includes_field(pattern, command, index))
}

fn has_value_role(option: &ParsedOption, role: ArgumentRole) -> bool {
    option.spec.is_some_and(|spec| spec.value_roles.contains(&role))
}
