//! `awk`, whose script can open files, execute programs and read the environment.

use super::analyzer::CommandAnalyzer;
use super::script_text::{Brackets, get_script_text, skip_delimited};
use crate::policy::analysis::shell::arguments::{Argument, ParsedOption};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::base::limits::MAX_AWK_PRINT_STATEMENTS;
use crate::policy::fs::FileAccess;
use crate::policy::specs::ArgumentRole;

/// Tokens that expose the environment, change the input files, or load or call code indirectly.
const FORBIDDEN_TOKENS: [&str; 6] = ["ENVIRON", "ARGV", "ARGC", "PROCINFO", "SYMTAB", "@"];

pub struct Awk;

impl CommandAnalyzer for Awk {
    fn is_in_place_option(&self, command: &ParsedCommand, option: &ParsedOption) -> bool {
        option.has_name("--include")
            && option.get_value(&command.fields).is_some_and(|library| library.text.starts_with("inplace"))
    }

    fn find_script_accesses(&self, script: &Field, resolver: &mut PathResolver) -> Vec<FileAccess> {
        if is_side_effect_free(&script.text) { Vec::new() } else { resolver.find_possible_paths_in_code(script) }
    }

    fn find_side_effect_indexes(&self, command: &ParsedCommand) -> Vec<usize> {
        let scripts = command.iter_arguments().filter(|argument| argument.role == ArgumentRole::Script);
        let has_side_effects =
            |script: &Argument| get_script_text(&script.field).is_none_or(|text| !is_side_effect_free(&text));
        scripts.filter(has_side_effects).map(|script| script.field_index).collect()
    }
}

/// Whether `script` provably executes no program, opens no file and reads no environment variable.
fn is_side_effect_free(script: &str) -> bool {
    let mut print_statements = script.match_indices("print").map(|(offset, _)| &script[offset..]);
    // A backslash continues the line, in some implementations even if whitespace follows it.
    let has_continuation = script.split('\n').rev().skip(1).any(|line| line.trim_end().ends_with('\\'));
    let calls_system = script.split("system").skip(1).any(|suffix| suffix.trim_start().starts_with('('));
    // Without `<` or `|`, `getline` reads only the next input line.
    let redirects_getline = script.contains("getline") && script.replace("||", "").contains(['<', '|']);
    let has_forbidden_token = FORBIDDEN_TOKENS.iter().any(|token| script.contains(token));
    !(has_continuation || calls_system || redirects_getline || has_forbidden_token)
        && print_statements.by_ref().take(MAX_AWK_PRINT_STATEMENTS).all(prints_to_stdout)
        && print_statements.next().is_none()
}

/// `>` and `|` redirect output only in a `print` or `printf` statement, outside parentheses.
fn prints_to_stdout(statement: &str) -> bool {
    let mut chars = statement.chars();
    let mut depth = 0_usize;
    while let Some(c) = chars.next() {
        match c {
            '"' => match skip_delimited(chars.as_str(), '"', Brackets::Literal) {
                Some(rest) => chars = rest.chars(),
                // The `print` token is inside a string or a regular expression.
                None => return !chars.as_str().contains(['>', '|']),
            },
            // After a division, a regular expression or a comment, the end of the statement is unknown.
            '/' | '#' => return !chars.as_str().contains(['>', '|']),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '>' | '|' if depth == 0 => return false,
            ';' | '}' => return true,
            _ => {}
        }
    }
    true
}
