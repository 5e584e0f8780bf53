//! Matches one command of a deny or ask rule: its program by any name, and its options in any position and form.

use super::operand::{match_field_path, match_field_text};
use crate::policy::analysis::shell::{CommandAnalysis, Expansion, Field, Operand, OptionForm, ParsedOption};
use crate::policy::base::limits::{
    COMMAND_MATCH_COST, FIELDS_PER_STEP, JOINED_TEXT_BYTES_PER_STEP, OPERAND_MATCH_COST, OPTION_MATCH_COST,
};
use crate::policy::base::{Match, wildcard};
use crate::policy::fs::FileSystemCache;
use crate::policy::rules::RuleWord;
use crate::policy::rules::shell::{CommandPattern, OperandPattern, OptionPattern};
use crate::policy::specs::{ArgumentRole, Attribute, OptionSpec};

/// Each method returns `Match::Maybe` when the budget is exhausted.
pub struct CommandMatcher<'a> {
    pub pattern: &'a CommandPattern,
    pub command: &'a CommandAnalysis,
    pub fs_cache: &'a FileSystemCache<'a>,
}

impl CommandMatcher<'_> {
    /// A fast precondition of `match_command`. A wildcard in the program name can also match arguments.
    pub fn can_match_program(&self) -> bool {
        let word = &self.pattern.program;
        self.pattern.program_directory.is_some()
            || self.command.program.as_ref().is_none_or(|program| {
                self.matches_program_name(program)
                    || (word.has_wildcard && program.starts_with(word.get_literal_prefix()))
            })
    }

    fn matches_program_name(&self, program: &str) -> bool {
        let spec = self.pattern.spec;
        self.pattern.program.matches_text(program) || (!spec.is_unknown() && spec.name == self.command.spec.name)
    }

    fn is_in_program_directory(&self, directory: &OperandPattern) -> bool {
        let path = &self.command.fields[0];
        path.text.contains('/')
            && (directory.word.matches_text(&path.text)
                || match_field_path(directory, path, self.command, self.fs_cache) != Match::No)
    }

    fn is_over_budget(&self, cost: usize) -> bool {
        self.fs_cache.consume_budget(cost).is_none()
    }

    pub fn match_command(&self) -> Match {
        let Self { pattern, command, .. } = *self;
        let Some(program) = &command.program else { return Match::Maybe };
        let is_same_program = self.matches_program_name(program)
            || pattern.program_directory.as_ref().is_some_and(|directory| self.is_in_program_directory(directory));
        if !is_same_program && !self.can_match_program() {
            return Match::No;
        }
        let joined_pattern = pattern.joined_pattern.as_ref();
        let text_cost = joined_pattern.map_or(0, |_| command.get_joined_text().len() / JOINED_TEXT_BYTES_PER_STEP);
        let field_cost = if is_same_program { 0 } else { command.fields.len() / FIELDS_PER_STEP };
        if self.is_over_budget(COMMAND_MATCH_COST + text_cost + field_cost) {
            return Match::Maybe;
        }
        if pattern.assignments.is_empty()
            && joined_pattern.is_some_and(|joined| wildcard::matches_text(joined, command.get_joined_text()))
        {
            return Match::Yes;
        }
        if !is_same_program {
            let is_unknown = |field: &Field| field.get_possible_texts().is_none() && field.abstract_value.is_none();
            return Match::from_possibility(
                pattern.program.get_literal_prefix().is_empty() && command.fields.iter().any(is_unknown),
            );
        }
        match self.match_arguments() {
            Match::No => Match::from_possibility(command.analyzer.can_redefine_subcommand(command, self.fs_cache)),
            result => result.min(self.match_argument_count()).min(pattern.max_match),
        }
    }

    fn match_arguments(&self) -> Match {
        let Self { pattern, command, .. } = *self;
        let has_assignment = |word: &RuleWord| {
            command.assignments.iter().any(|field| word.matches_text(&field.text) || field.may_expand_to(&word.text))
        };
        let mut result =
            self.match_leading_operands().min(Match::from_bool(pattern.assignments.iter().all(has_assignment)));
        for (index, operand) in pattern.unordered_operands.iter().enumerate() {
            let is_implied = || {
                command.analyzer.implies_operand(command, index, pattern.unordered_operands.len())
                    || command.analyzer.may_default_to_operand(
                        command,
                        &command.entered_branches,
                        &|it| operand.word.matches_text(it),
                        self.fs_cache,
                    )
            };
            result = result.and_then(|| match self.match_unordered_operand(operand) {
                Match::No => Match::from_possibility(is_implied()),
                result => result,
            });
        }
        for option in &pattern.options {
            result = result.and_then(|| self.match_option(option));
        }
        if pattern.requires_separator && command.arguments.separator_index.is_none() {
            result = result
                .and_then(|| Match::from_possibility(command.fields.iter().any(|field| field.may_expand_to("--"))));
        }
        result
    }

    /// An exact rule of two or more words matches the same command with more arguments as `Match::Maybe`.
    fn match_argument_count(&self) -> Match {
        let (pattern, arguments) = (self.pattern, &self.command.arguments);
        let first_operand_index = arguments.operands.first().map_or(0, |operand| operand.field_index);
        // An option before the subcommand, as in `git -C app push`, does not make it a different command.
        let is_counted = |option: &&ParsedOption| {
            option.form != OptionForm::FullOrCluster
                && (pattern.leading_operands.is_empty() || option.field_index > first_operand_index)
        };
        let has_extra_arguments = arguments.operands.len() > pattern.count_operands()
            || arguments.options.iter().filter(is_counted).count() > pattern.options.len();
        if pattern.is_prefix || !has_extra_arguments {
            return Match::Yes;
        }
        let can_be_empty = |field: &Field| field.expansion == Expansion::Split;
        Match::from_possibility(!pattern.is_program_only || self.command.fields[1..].iter().all(can_be_empty))
    }

    /// Simulates an automaton over the operands. `states[n]` is whether the first `n` patterns have matched, with only
    /// options and their values between the matched operands.
    fn match_leading_operands(&self) -> Match {
        let (patterns, command) = (&self.pattern.leading_operands, self.command);
        let final_state = patterns.len();
        let mut states = vec![Match::No; final_state + 1];
        states[0] = Match::Yes;
        let has_active_state = |states: &[Match]| states[..final_state].iter().any(|&state| state != Match::No);
        // An option value that splits into several fields can contain the operands.
        let splitting_index = (command.arguments.first_dynamic_index)
            .filter(|&index| command.fields[index].may_split() && command.fields[index].may_be_option());
        for operand in &command.arguments.operands {
            if states[final_state] == Match::Yes || !has_active_state(&states) {
                return states[final_state];
            }
            if self.is_over_budget(1) {
                return Match::Maybe;
            }
            if splitting_index.is_some_and(|index| index < operand.field_index) {
                states[final_state] = states[final_state].max(Match::Maybe);
            }
            let field = &command.fields[operand.field_index];
            for state in (0..final_state).rev() {
                if states[state] == Match::No {
                    continue;
                }
                let result = states[state].min(self.match_operand(&patterns[state], operand));
                // A field that splits can also produce all remaining operands.
                let next_state = if field.may_split() { final_state } else { state + 1 };
                states[next_state] = states[next_state].max(result);
                if !operand.may_be_value {
                    let can_be_skipped = field.may_be_option() || field.expansion == Expansion::Split;
                    states[state] = Match::from_possibility(!field.is_literal() && can_be_skipped);
                }
            }
        }
        states[final_state].max(Match::from_possibility(has_active_state(&states) && splitting_index.is_some()))
    }

    fn match_unordered_operand(&self, pattern: &OperandPattern) -> Match {
        let (fields, arguments) = (&self.command.fields, &self.command.arguments);
        if self.is_over_budget(fields.len()) {
            return Match::Maybe;
        }
        let operand_results = arguments.operands.iter().map(|operand| self.match_operand(pattern, operand));
        let assignment_results = (arguments.assignment_indexes.iter())
            .map(|&index| match_field_text(pattern, &fields[index], self.pattern.ignores_case));
        let can_expand_to_operand = arguments.first_dynamic_index.is_some_and(|index| {
            fields[index].expansion == Expansion::Split && fields[index].get_possible_texts().is_none()
        });
        operand_results.chain(assignment_results).fold(Match::from_possibility(can_expand_to_operand), Match::max)
    }

    fn match_operand(&self, pattern: &OperandPattern, operand: &Operand) -> Match {
        let field = &self.command.fields[operand.field_index];
        if self.is_over_budget(OPERAND_MATCH_COST + field.get_possible_texts().map_or(0, <[_]>::len)) {
            return Match::Maybe;
        }
        if let (Some(expected), Some(actual)) = (pattern.subcommand, operand.subcommand) {
            return Match::from_bool(expected == actual);
        }
        if pattern.follows_unknown_option && operand.may_be_value {
            return Match::No;
        }
        if field.is_literal()
            && let Some(is_equivalent) =
                self.command
                    .analyzer
                    .compare_operand(self.command, operand, &pattern.word.text, &|text| pattern.word.matches_text(text))
        {
            return Match::from_bool(is_equivalent);
        }
        let can_be_path = pattern.subcommand.is_none()
            && (!matches!(operand.role, ArgumentRole::Text | ArgumentRole::MakeTarget)
                || field.text.contains('/')
                || pattern.word.text.contains('/'));
        match match_field_text(pattern, field, self.pattern.ignores_case) {
            result @ (Match::No | Match::Maybe) if can_be_path => {
                result.max(match_field_path(pattern, field, self.command, self.fs_cache))
            }
            result => result,
        }
    }

    fn match_option(&self, pattern: &OptionPattern) -> Match {
        let (fields, arguments) = (&self.command.fields, &self.command.arguments);
        if self.is_over_budget(fields.len() + OPTION_MATCH_COST * arguments.options.len()) {
            return Match::Maybe;
        }
        let option_fields = &fields[..arguments.separator_index.unwrap_or(fields.len())];
        if pattern.field_pattern.as_ref().is_some_and(|word| option_fields.iter().any(|it| word.matches_text(&it.text)))
        {
            return Match::Yes;
        }
        let results = (arguments.options.iter()).map(|option| {
            self.match_option_name(pattern, option).and_then(|| self.match_option_value(pattern, option))
        });
        let can_expand_to_option = |index: usize| {
            let field = &fields[index];
            !field.is_literal()
                && field.may_be_option()
                && !(field.is_option() && field.get_literal_prefix().contains('='))
        };
        let operands = arguments.operands.iter().filter(|operand| !operand.follows_separator);
        let is_possible = pattern.spec.is_some_and(|spec| self.command.analyzer.implies_option(self.command, spec))
            || operands
                .map(|operand| operand.field_index)
                .chain(arguments.first_dynamic_index)
                .any(can_expand_to_option);
        results.fold(Match::from_possibility(is_possible), Match::max)
    }

    fn match_option_value(&self, pattern: &OptionPattern, option: &ParsedOption) -> Match {
        let Some(expected) = &pattern.value else { return Match::Yes };
        let Some(actual) = option.get_value(&self.command.fields) else { return Match::No };
        let actual =
            if actual.get_literal_prefix().starts_with('=') { actual.skip_bytes(1) } else { actual.into_owned() };
        let can_be_path = actual.text.contains('/') || expected.word.text.contains('/');
        let path_result =
            Match::from_bool(can_be_path).and_then(|| match_field_path(expected, &actual, self.command, self.fs_cache));
        // Case is ignored, since most programs treat `-X delete` as `-X DELETE`.
        match_field_text(expected, &actual, true).max(path_result)
    }

    fn match_option_name(&self, pattern: &OptionPattern, option: &ParsedOption) -> Match {
        let is_same_name = |expected: &str, actual: &str| {
            // Go's `flag` package accepts both `-name` and `--name`.
            let (expected, actual) = (expected.trim_start_matches('-'), actual.trim_start_matches('-'));
            expected == actual || (self.pattern.ignores_case && expected.eq_ignore_ascii_case(actual))
        };
        let has_common_name = iter_option_names(pattern.spec, &pattern.name)
            .any(|expected| iter_option_names(option.spec, &option.name).any(|actual| is_same_name(expected, actual)));
        if !has_common_name {
            let can_be_abbreviated = option.spec.is_none() || option.form == OptionForm::Abbreviated;
            let mut expected_names = iter_option_names(pattern.spec, &pattern.name);
            return Match::from_possibility(
                can_be_abbreviated
                    && option.name.starts_with("--")
                    && expected_names.any(|name| name.starts_with(&option.name)),
            );
        }
        // In the rule `git -c`, the option is not the `-c` of `git log`.
        let is_subcommand_option = self.pattern.spec.has_attribute(Attribute::ScopedOptions)
            && self.pattern.leading_operands.is_empty()
            && pattern.spec.zip(option.spec).is_some_and(|(expected, actual)| !std::ptr::eq(expected, actual));
        if is_subcommand_option {
            Match::No
        } else if option.form == OptionForm::Abbreviated && option.name != pattern.name {
            Match::Maybe
        } else {
            Match::Yes
        }
    }
}

fn iter_option_names<'a>(spec: Option<&'static OptionSpec>, name: &'a str) -> impl Iterator<Item = &'a str> {
    spec.into_iter().flat_map(|spec| spec.names.iter().copied()).chain([name])
}
