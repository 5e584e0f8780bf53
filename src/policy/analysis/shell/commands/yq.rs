//! `yq`, `tomlq` and `xq`. `yq` is either a Go program with its own language or a Python wrapper of `jq`, so a command
//! is read-only only if it is for both.

use super::analyzer::CommandAnalyzer;
use super::jq::has_forbidden_identifier;
use crate::policy::analysis::shell::arguments::{Argument, ParsedOption};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::base::NotReadOnlyReason;
use crate::policy::base::limits::MAX_NAME_BYTES;
use crate::policy::fs::{AccessKind, FileAccess, FileKind};
use crate::policy::specs::ArgumentRole;

/// Substrings of the Go program's operators that read the environment or a file, or that execute an expression or a
/// program. Its lexer has no word boundaries, so `1andload("a")` has three tokens.
const FORBIDDEN_OPERATORS: [&str; 5] = ["env(", "envsubst", "load", "eval", "system"];
/// The Go program reads its expression from a first operand with this suffix.
const EXPRESSION_FILE_SUFFIX: &str = ".yq";
/// These characters end a path element such as `.name` in every version of the Go program.
const PATH_TERMINATORS: &str = " \n{}[]():,|=";

pub struct Yq;

impl CommandAnalyzer for Yq {
    fn find_script_accesses(&self, script: &Field, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let mut accesses = Vec::new();
        for path in iter_possible_file_names(script) {
            let fs_cache = resolver.fs_cache;
            let can_contain_file = |directory: &Option<String>| {
                let kind = directory
                    .as_ref()
                    .and_then(|it| fs_cache.get_target_kind(&fs_cache.environment.join_path(it, path)));
                !matches!(kind, Some(FileKind::Missing | FileKind::Directory))
            };
            if resolver.directories.iter().any(can_contain_file) {
                resolver.push_accesses(path, AccessKind::Read, None, true, &mut accesses);
            }
        }
        if script.has_tilde && script.text.starts_with('~') {
            accesses.extend(resolver.resolve_field(script, AccessKind::Read, None));
        }
        if has_forbidden_operator(&script.text) {
            accesses.extend(resolver.find_possible_paths_in_code(script));
        }
        accesses
    }

    /// The Go program treats its first operand as an input file if that file exists.
    fn list_optional_paths<'a>(&self, command: &'a ParsedCommand) -> Vec<&'a str> {
        let script = command.arguments.iter_positionals().find(|operand| operand.role == ArgumentRole::Script);
        script.into_iter().flat_map(|script| iter_possible_file_names(&command.fields[script.field_index])).collect()
    }

    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        let arguments = &command.arguments;
        let ambiguous_option = arguments.options.iter().find(|option| may_edit_in_place(command, option));
        if let Some(index) = arguments.separator_index.or(ambiguous_option.map(|option| option.field_index)) {
            let argument = (&command.fields[index]).into();
            return Err(NotReadOnlyReason::Argument { argument, command: command.format_name() });
        }
        let first_operand_index = arguments.operands.first().map_or(0, |operand| operand.field_index);
        let later_option = arguments.options.iter().find(|option| option.field_index > first_operand_index);
        for Argument { role, field, field_index, .. } in command.iter_operands() {
            // The Python program passes an operand after such an option to `jq` as its filter, and can remove each `C`.
            let may_be_filter = later_option.is_some_and(|option| option.field_index < field_index);
            let is_forbidden = |text: &String| {
                (may_be_filter && has_forbidden_identifier(&text.replace('C', "")))
                    || ((may_be_filter || role == ArgumentRole::Script) && has_forbidden_identifier(text))
                    || (role == ArgumentRole::Script
                        && (has_forbidden_operator(text) || text.ends_with(EXPRESSION_FILE_SUFFIX)))
            };
            let is_expression = may_be_filter || role == ArgumentRole::Script;
            if is_expression && field.get_possible_texts().is_none_or(|texts| texts.iter().any(is_forbidden)) {
                return Err(NotReadOnlyReason::YqExpression(field.as_ref().into()));
            }
        }
        Ok(())
    }
}

fn iter_possible_file_names(script: &Field) -> impl Iterator<Item = &str> {
    let texts = script.get_possible_texts().unwrap_or_default().iter().map(String::as_str);
    texts.filter(|text| *text != "-" && text.split('/').all(|name| name.chars().count() <= MAX_NAME_BYTES))
}

/// The Python program edits in place if any short option's field contains an `i`, as `-oini` does. It also parses the
/// value of an option that only the Go program has as an argument of its own.
fn may_edit_in_place(command: &ParsedCommand, option: &ParsedOption) -> bool {
    let is_short_with_i = |field: &Field| {
        let matches_text = |text: &String| text.starts_with('-') && !text.starts_with("--") && text.contains('i');
        field.get_possible_texts().is_none_or(|texts| texts.iter().any(matches_text))
    };
    let is_format =
        |value: &Field| value.is_literal() && value.text.chars().all(|c| c.is_ascii_alphanumeric() || c == '=');
    let takes_format = option.spec.is_some_and(|spec| spec.value_roles.len() == 1);
    is_short_with_i(&command.fields[option.field_index])
        || (takes_format && option.get_value(&command.fields).is_some_and(|value| !is_format(&value)))
}

fn has_forbidden_operator(expression: &str) -> bool {
    match remove_strings(expression) {
        Some(code) => has_operator_outside_fields(&code),
        // Each level of string interpolation removes backslashes.
        None => has_operator_outside_fields(expression) || has_operator_outside_fields(&expression.replace('\\', "")),
    }
}

/// Returns `None` if a string can contain code, or if a quote can be inside a comment or a path element.
fn remove_strings(expression: &str) -> Option<String> {
    let (mut code, mut is_in_string, mut is_in_path) = (String::new(), false, false);
    for c in expression.chars() {
        match c {
            '\\' => return None,
            '#' if !is_in_string => return None,
            '"' if is_in_path => return None,
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => continue,
            _ => is_in_path = c == '.' || (is_in_path && !PATH_TERMINATORS.contains(c)),
        }
        code.push(c);
    }
    Some(code)
}

fn has_operator_outside_fields(code: &str) -> bool {
    // Splitting keeps each delimiter at the end of the preceding name.
    let is_delimiter = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    let mut offset = 0;
    code.split_inclusive(is_delimiter).any(|name| {
        let prefix = &code[..offset];
        offset += name.len();
        let is_field = prefix.ends_with('.')
            && !prefix.ends_with("..")
            && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        !is_field && FORBIDDEN_OPERATORS.iter().any(|operator| name.contains(operator))
    })
}
