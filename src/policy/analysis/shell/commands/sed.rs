//! `sed`, whose script can read and write files and execute programs.

use std::borrow::Cow;

use super::analyzer::CommandAnalyzer;
use super::script_text::{Brackets, get_script_text, skip_delimited};
use crate::policy::analysis::shell::arguments::Argument;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::fs::{AccessKind, FileAccess};
use crate::policy::specs::ArgumentRole;
use crate::policy::syntax::shell::{EXPANSION_PLACEHOLDER, is_variable_name_char};

pub struct Sed;

impl CommandAnalyzer for Sed {
    fn find_script_accesses(&self, script: &Field, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let script = &script.text;
        let Some(files) = parse_script_files(script) else {
            return resolver.find_possible_paths(&Field::from_literal(&script.replace(char::is_whitespace, ",")));
        };
        let resolve_file = |(kind, file): (AccessKind, &str)| {
            let is_dynamic = file.contains(EXPANSION_PLACEHOLDER);
            resolver.resolve_field(
                &if is_dynamic { Field::new_unknown() } else { Field::from_literal(file) },
                kind,
                None,
            )
        };
        files.into_iter().flat_map(resolve_file).collect()
    }

    fn find_side_effect_indexes(&self, command: &ParsedCommand) -> Vec<usize> {
        let mut indexes = Vec::new();
        // `sed` concatenates its scripts, so one can continue a command from the previous one.
        let (mut combined_script, mut script_indexes) = (Some(String::new()), Vec::new());
        let scripts = command.iter_arguments().filter(|argument| argument.role == ArgumentRole::Script);
        for Argument { field_index, field, is_operand, .. } in scripts {
            match field.get_possible_texts() {
                // The operand is one of several alternatives, as in a loop `for range in 1,5 9,12`.
                Some(texts) if is_operand && texts.len() > 1 && !field.may_split() => {
                    indexes.extend((!texts.iter().all(|script| is_side_effect_free(script))).then_some(field_index));
                }
                _ => {
                    combined_script = combined_script
                        .zip(get_script_text(&field))
                        .map(|(combined, script)| combined + &script + "\n");
                    // A rule that names `-e` does not cover the script in the next field.
                    script_indexes.push(field_index + usize::from(!is_operand && matches!(field, Cow::Borrowed(_))));
                }
            }
        }
        if !combined_script.is_some_and(|script| is_side_effect_free(script.trim_end_matches('\n'))) {
            indexes.extend(script_indexes);
        }
        indexes
    }
}

fn is_side_effect_free(script: &str) -> bool {
    parse_script_files(script).is_some_and(|files| files.is_empty())
}

/// The files of the `r` and `w` commands. Returns `None` if `script` has an `e` command or unsupported syntax.
fn parse_script_files(script: &str) -> Option<Vec<(AccessKind, &str)>> {
    let (mut rest, mut files) = (script, Vec::new());
    let mut has_ambiguous_label = false;
    let mixes_separators = script.contains('\n') && script.contains(';');
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', ';', '{', '}']);
        let mut chars = skip_addresses(rest)?.chars();
        let Some(command) = chars.next() else { return Some(files) };
        let arguments = chars.as_str();
        let next = match command {
            '{' | '}' | '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x' | 'z' | 'F' => {
                Some(arguments)
            }
            'q' | 'Q' | 'l' => Some(arguments.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')),
            '#' => Some(arguments.trim_start_matches(|c| c != '\n')),
            ':' | 'b' | 't' | 'T' => {
                // A label ends at `;` in GNU `sed`, and at the end of the line in BSD `sed`.
                let next = arguments.trim_start_matches(' ').trim_start_matches(is_variable_name_char);
                has_ambiguous_label |= !next.starts_with('\n');
                Some(next).filter(|next| next.is_empty() || next.starts_with([';', '\n', ' ', '}']))
            }
            'a' | 'i' | 'c' => {
                skip_delimited(arguments, '\n', Brackets::Literal).or(Some("")).filter(|_| !has_ambiguous_label)
            }
            'r' | 'R' | 'w' | 'W' => {
                let (file, next) = arguments.split_once('\n').unwrap_or((arguments, ""));
                let kind = if matches!(command, 'r' | 'R') { AccessKind::Read } else { AccessKind::Write };
                files.push((kind, file.trim_start()));
                Some(next)
            }
            's' | 'y' => skip_substitution(arguments, command),
            _ => None,
        };
        rest = next.filter(|_| !(has_ambiguous_label && mixes_separators))?;
    }
}

fn skip_addresses(mut rest: &str) -> Option<&str> {
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || " \t$,~+!".contains(c));
        let mut chars = rest.chars();
        let delimiter = match chars.next() {
            Some('/') => '/',
            Some('\\') => chars.next().filter(is_delimiter)?,
            _ => return Some(rest),
        };
        rest = skip_delimited(chars.as_str(), delimiter, Brackets::CharacterClass)?.trim_start_matches(['I', 'M']);
    }
}

fn is_delimiter(c: &char) -> bool {
    c.is_ascii_punctuation() && !"\\[]".contains(*c)
}

fn skip_substitution(text: &str, command: char) -> Option<&str> {
    let mut chars = text.chars();
    let delimiter = chars.next().filter(is_delimiter)?;
    let brackets = if command == 's' { Brackets::CharacterClass } else { Brackets::Literal };
    let replacement = skip_delimited(chars.as_str(), delimiter, brackets)?;
    let flags = skip_delimited(replacement, delimiter, Brackets::Literal)?;
    let rest = flags.trim_start_matches(|c: char| c.is_ascii_digit() || "gpiImM \t".contains(c));
    // The `w` flag has the syntax of the `w` command, so the caller parses it as one.
    Some(rest).filter(|rest| rest.is_empty() || rest.starts_with([';', '\n', '}', '#', 'w']))
}
