//! One command of a deny or ask rule, parsed with the same `CommandSpec` as the commands that it matches.

use super::operand_pattern::OperandPattern;
use crate::policy::analysis::shell::{
    AfterUnknownOption, Arguments, Field, OptionForm, ParsedOption, get_program_name,
};
use crate::policy::base::limits::MAX_RULE_CLUSTER_BYTES;
use crate::policy::base::{Match, Platform};
use crate::policy::fs::{Environment, FileSystemCache};
use crate::policy::rules::shell_word::{RuleCommand, RuleWord};
use crate::policy::specs::{self, Attribute, CommandSpec, OptionSpec};

#[derive(Debug)]
pub struct CommandPattern {
    pub program: RuleWord,
    /// Set for a rule such as `./scripts/*`, which matches every program in a directory.
    pub program_directory: Option<OperandPattern>,
    pub spec: &'static CommandSpec,
    pub assignments: Vec<RuleWord>,
    /// Subcommands and other operands that must come first, in this order.
    pub leading_operands: Vec<OperandPattern>,
    /// Operands that can be in any position.
    pub unordered_operands: Vec<OperandPattern>,
    pub options: Vec<OptionPattern>,
    /// The rule ends with `--`.
    pub requires_separator: bool,
    pub is_prefix: bool,
    pub is_program_only: bool,
    /// The entire command as one wildcard pattern. `None` if no word has a wildcard.
    pub joined_pattern: Option<String>,
    /// The upper bound of the result of a match.
    pub max_match: Match,
    pub ignores_case: bool,
    /// A pattern that an ancestor of the command must match, such as `sudo` in the rule `sudo rm`.
    pub ancestor: Option<Box<Self>>,
}

#[derive(Debug)]
pub struct OptionPattern {
    pub name: String,
    pub spec: Option<&'static OptionSpec>,
    pub value: Option<OperandPattern>,
    /// The rule's word, if it is compared with entire fields, as `--force*` and `-9` are.
    pub field_pattern: Option<RuleWord>,
}

impl CommandPattern {
    /// If `--x` is an unknown option, `y` in `tool --x y` is a value or an operand. Each case gets a pattern.
    pub(super) fn build_patterns(command: &RuleCommand, is_prefix: bool, environment: &Environment) -> Vec<Self> {
        let with_value = Self::new(command, is_prefix, AfterUnknownOption::Value, environment);
        let with_operand = Self::new(command, is_prefix, AfterUnknownOption::Operand, environment);
        if with_value.count_operands() == with_operand.count_operands() {
            return vec![with_value];
        }
        vec![with_value, Self { max_match: Match::Maybe, ..with_operand }]
    }

    /// The patterns for the command that `command` starts, such as `rm` in `sudo rm`. Empty if there is none.
    pub(super) fn build_nested_patterns(
        command: &RuleCommand,
        is_prefix: bool,
        environment: &Environment,
    ) -> Vec<Self> {
        let fields: Vec<_> = command.words.iter().map(|word| Field::from_literal(&word.text)).collect();
        let spec = get_program_name(&fields[0], environment.platform).and_then(|name| specs::find_spec(&name));
        let nested =
            spec.and_then(|spec| Arguments::parse(&fields, spec, AfterUnknownOption::Operand).nested_ranges.pop());
        let Some(range) = nested.filter(|nested| nested.offset == 0).map(|nested| nested.field_range) else {
            return Vec::new();
        };
        if range.is_empty() {
            return Vec::new();
        }
        let outer =
            RuleCommand { words: command.words[..range.start].to_vec(), assignments: command.assignments.clone() };
        let inner = RuleCommand { words: command.words[range].to_vec(), assignments: Vec::new() };
        let build_ancestor = || Box::new(Self::new(&outer, true, AfterUnknownOption::Value, environment));
        let patterns = Self::build_patterns(&inner, is_prefix, environment).into_iter();
        patterns.map(|pattern| Self { ancestor: Some(build_ancestor()), ..pattern }).collect()
    }

    fn new(
        command: &RuleCommand,
        is_prefix: bool,
        after_unknown: AfterUnknownOption,
        environment: &Environment,
    ) -> Self {
        let words = &command.words;
        let to_field = |word: &RuleWord| {
            Field::from_literal(if has_wildcard_option_name(word) { word.get_literal_prefix() } else { &word.text })
        };
        let fields: Vec<_> = words.iter().map(to_field).collect();
        let name = get_program_name(&fields[0], environment.platform).unwrap_or_default();
        let spec = specs::find_spec(&name).unwrap_or_else(specs::get_unknown_spec);
        let arguments = Arguments::parse(&fields, spec, after_unknown);
        let fs_cache = FileSystemCache::new(environment);
        let is_directory = words[0].text.contains('/') && name.chars().all(|c| c == '*');
        let program_directory = is_directory.then(|| OperandPattern::new(words[0].clone(), None, &fs_cache));
        let program = if is_directory {
            words[0].clone()
        } else {
            let pattern = if words[0].has_wildcard { name.clone() } else { String::new() };
            RuleWord { pattern, text: name, ..words[0] }
        };
        let (leading_operands, unordered_operands) = build_operand_patterns(words, &arguments, &fs_cache);
        let named_options = (arguments.options.iter())
            .filter(|option| is_selected_form(option, &fields, &arguments))
            .map(|option| OptionPattern::new(option, words, after_unknown, &fs_cache));
        let numeric_options = iter_numeric_option_indexes(&fields, &arguments).map(|index| OptionPattern {
            name: fields[index].text.clone(),
            spec: None,
            value: None,
            field_pattern: Some(words[index].clone()),
        });
        let join_patterns = || {
            words.iter().map(|word| word.pattern.as_str()).collect::<Vec<_>>().join(" ")
                + if is_prefix { "*" } else { "" }
        };
        Self {
            program,
            program_directory,
            spec,
            assignments: command.assignments.clone(),
            leading_operands,
            unordered_operands,
            options: named_options.chain(numeric_options).collect(),
            requires_separator: arguments.separator_index.is_some_and(|index| index + 1 == fields.len()),
            is_prefix: is_prefix || words.last().is_some_and(|word| word.has_wildcard || word.text.ends_with('=')),
            is_program_only: words.len() == 1,
            joined_pattern: words.iter().any(|word| word.has_wildcard).then(join_patterns),
            max_match: Match::Yes,
            ignores_case: environment.platform == Platform::Windows,
            ancestor: None,
        }
    }

    pub fn count_operands(&self) -> usize {
        self.leading_operands.len() + self.unordered_operands.len()
    }
}

/// Returns `(leading_operands, unordered_operands)`.
fn build_operand_patterns(
    words: &[RuleWord],
    arguments: &Arguments,
    fs_cache: &FileSystemCache,
) -> (Vec<OperandPattern>, Vec<OperandPattern>) {
    let assignments = arguments.assignment_indexes.iter();
    let mut unordered: Vec<_> =
        assignments.map(|&index| OperandPattern::new(words[index].clone(), None, fs_cache)).collect();
    let mut leading = Vec::new();
    let has_unordered_operands = arguments.spec.attributes.contains(Attribute::UnorderedOperands);
    // A leading wildcard can match several words, so later operands have no fixed position.
    let mut follows_wildcard = words[0].text == "*";
    for operand in &arguments.operands {
        let word = &words[operand.field_index];
        follows_wildcard |= word.has_wildcard && word.get_literal_prefix().is_empty();
        if word.has_wildcard && word.text == "*" {
            continue;
        }
        let pattern = OperandPattern {
            follows_unknown_option: operand.may_be_value && !word.text.starts_with('+'),
            ..OperandPattern::new(word.clone(), operand.subcommand, fs_cache)
        };
        let is_unordered = follows_wildcard || (has_unordered_operands && operand.subcommand.is_none());
        if is_unordered { unordered.push(pattern) } else { leading.push(pattern) }
    }
    (leading, unordered)
}

impl OptionPattern {
    fn new(
        option: &ParsedOption,
        words: &[RuleWord],
        after_unknown: AfterUnknownOption,
        fs_cache: &FileSystemCache,
    ) -> Self {
        let is_value = |&(word_index, byte_offset): &(usize, usize)| match (option.spec, byte_offset) {
            (Some(_), _) => true,
            (None, 0) => after_unknown == AfterUnknownOption::Value && words[word_index].text != "*",
            (None, _) => option.form != OptionForm::Short,
        };
        let field_pattern = Some(words[option.field_index].clone()).filter(has_wildcard_option_name);
        let value = (option.value_position.filter(is_value))
            .map(|(word_index, byte_offset)| words[word_index].skip_bytes(byte_offset))
            .filter(|value| !value.text.is_empty() && field_pattern.is_none());
        Self {
            name: option.name.clone(),
            spec: option.spec.filter(|_| option.form != OptionForm::Abbreviated || field_pattern.is_none()),
            value: value.map(|value| OperandPattern::new(value, None, fs_cache)),
            field_pattern,
        }
    }
}

/// True for `--force*`, and false for `--target=*`.
fn has_wildcard_option_name(word: &RuleWord) -> bool {
    let prefix = word.get_literal_prefix();
    word.has_wildcard && prefix.len() > 1 && prefix.starts_with('-') && !prefix.contains('=')
}

/// `Arguments` lists an unknown `-abc` both as one option and as a cluster. A rule uses only one of the two forms.
fn is_selected_form(option: &ParsedOption, fields: &[Field], arguments: &Arguments) -> bool {
    let text = &fields[option.field_index].text;
    let is_cluster = text.len() <= MAX_RULE_CLUSTER_BYTES && !text.contains('=');
    let is_full_form_of_same_field =
        |other: &ParsedOption| other.field_index == option.field_index && other.form == OptionForm::FullOrCluster;
    match option.form {
        OptionForm::FullOrCluster => !is_cluster,
        OptionForm::Short => is_cluster || !arguments.options.iter().any(is_full_form_of_same_field),
        OptionForm::Full | OptionForm::Abbreviated => true,
    }
}

/// The indexes of fields such as the `-9` of `kill -9`, which `arguments.options` omits.
fn iter_numeric_option_indexes(fields: &[Field], arguments: &Arguments) -> impl Iterator<Item = usize> {
    let is_numeric = |field: &Field| field.is_option() && field.text[1..].bytes().all(|byte| byte.is_ascii_digit());
    let is_parsed = |index: usize| {
        arguments.options.iter().any(|option| {
            option.field_index == index || option.value_position.is_some_and(|(value_index, _)| value_index == index)
        })
    };
    (1..fields.len()).filter(move |&index| is_numeric(&fields[index]) && !is_parsed(index))
}
