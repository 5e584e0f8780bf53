//! Checks for builtins that run on unexpanded words, before a command has a spec or an analyzer.

use super::builtins::may_change_expansion;
use crate::policy::analysis::shell::field::Field;
use crate::policy::base::limits::MAX_BUILTIN_SCAN_WORDS;
use crate::policy::syntax::shell::{ExpansionKind, SimpleCommand, has_deferred_code};

/// Builtins that evaluate their arguments as variable names or as arithmetic.
#[rustfmt::skip]
const EVALUATING_BUILTINS: [&str; 21] = [
    "[", "test", "read", "let", "declare", "typeset", "local", "export", "readonly", "unset", "mapfile", "readarray",
    "wait", "integer", "float", "private", "print", "getln", "getopts", "vared", "zformat",
];
/// Wrappers that run a builtin in the current shell.
const BUILTIN_RUNNERS: [&str; 4] = ["command", "builtin", "time", "noglob"];
const DIRECTORY_BUILTINS: [&str; 4] = ["cd", "pushd", "popd", "chdir"];
/// Builtins that assign the variables that their operands name.
const NAMING_BUILTINS: [&str; 2] = ["read", "export"];
/// Builtins that can assign any variable, and the `-v` of `printf`.
#[rustfmt::skip]
const ASSIGNING_WORDS: [&str; 23] = [
    "source", ".", "eval", "declare", "typeset", "local", "readonly", "unset", "mapfile", "readarray", "let", "getopts",
    "shopt", "trap", "-v", "integer", "float", "private", "getln", "vared", "zparseopts", "zformat", "set",
];
/// Builtins that can change how later words are expanded.
const EXPANSION_BUILTINS: [&str; 6] = ["shopt", "setopt", "unsetopt", "emulate", "declare", "typeset"];

/// A superset of the shell state that some commands can modify.
#[derive(Clone, Default)]
pub struct StateWrites {
    /// Each name, with whether the assigned value is a number.
    pub variables: Vec<(String, bool)>,
    pub may_assign_any_variable: bool,
    pub may_change_directory: bool,
    pub may_change_expansion: bool,
}

/// The first argument with quoted code that the command in `fields` can cause the shell to execute.
pub fn find_deferred_code(fields: &[Field]) -> Option<&Field> {
    let (program, arguments) = fields[count_runner_words(fields)..].split_first()?;
    let evaluates_arguments = match program.text.as_str() {
        "printf" => arguments.first().is_some_and(|argument| argument.text.starts_with("-v")),
        "env" => arguments.iter().any(|argument| argument.text.contains('=')),
        name => EVALUATING_BUILTINS.contains(&name),
    };
    // `declare -a 'x=(…)'` parses the quoted list as if it were unquoted.
    let has_list_code = |text: &str| text.split_once("=(").is_some_and(|(_, list)| list.contains(['(', '`']));
    let has_code = |argument: &&Field| has_deferred_code(&argument.text) || has_list_code(&argument.text);
    evaluates_arguments.then(|| arguments.iter().find(has_code)).flatten()
}

/// Whether `words` is an `export` of assignments, which the shell expands without field splitting.
pub fn has_only_assignment_operands(words: &[Field]) -> bool {
    let is_assignment = |word: &Field| word.get_literal_prefix().contains('=') && !word.text.contains('{');
    matches!(words, [program, operands @ ..] if program.equals_literal("export") && operands.iter().all(is_assignment))
}

pub fn may_change_directory(command: &SimpleCommand<Field>) -> bool {
    contains_any(&command.words, &DIRECTORY_BUILTINS)
}

pub fn scan_state_writes(command: &SimpleCommand<Field>) -> StateWrites {
    let words = &command.words;
    let runner_count = count_runner_words(words);
    let leading_words = &words[..words.len().min(runner_count + MAX_BUILTIN_SCAN_WORDS)];
    let naming_words = if contains_any(leading_words, &NAMING_BUILTINS) { &words[..] } else { &[] };
    let parse_assignment = |word: &Field| {
        let (name, value) = word.text.split_once('=').unwrap_or((&word.text, ""));
        let has_number = word.placeholders.iter().any(|placeholder| placeholder.kind == ExpansionKind::Number);
        (name.to_owned(), value.len() == 1 && has_number)
    };
    let has_dynamic_name = |word: &Field| !word.is_literal() && !word.get_literal_prefix().contains('=');
    let program_candidate_count = if runner_count > 0 { leading_words.len() } else { 1 };
    let has_dynamic_program = leading_words.iter().take(program_candidate_count).any(has_dynamic_name);
    StateWrites {
        variables: command.assignments.iter().chain(naming_words).map(parse_assignment).collect(),
        may_assign_any_variable: has_dynamic_program
            || contains_any(leading_words, &ASSIGNING_WORDS)
            || naming_words.iter().any(has_dynamic_name),
        may_change_directory: has_dynamic_program || may_change_directory(command),
        may_change_expansion: words.get(runner_count).is_some_and(|program| {
            EXPANSION_BUILTINS.contains(&program.text.as_str())
                || (program.text == "set" && may_change_expansion(&words[runner_count + 1..]))
        }),
    }
}

/// The number of leading `words` that are `BUILTIN_RUNNERS` or their options.
fn count_runner_words(words: &[Field]) -> usize {
    words.iter().take_while(|word| BUILTIN_RUNNERS.contains(&word.text.as_str()) || word.text.starts_with('-')).count()
}

fn contains_any(words: &[Field], texts: &[&str]) -> bool {
    words.iter().any(|word| texts.contains(&word.text.as_str()))
}
