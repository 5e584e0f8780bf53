//! Inserts arguments into a command line, quoted so that Bash and zsh both read them literally.

use crate::policy::base::is_invisible;
use crate::policy::traversal::Insertion;

/// Returns `None` if an argument has a character that cannot be displayed, or an offset is outside `text`.
pub fn insert_arguments(text: &str, mut insertions: Vec<Insertion>) -> Option<String> {
    // A command has one file set for each of its possible working directories, and often the same exclusions in each.
    insertions.sort_by(|left, right| (left.byte_offset, &left.arguments).cmp(&(right.byte_offset, &right.arguments)));
    insertions.dedup();
    let (mut edited, mut copied_length) = (String::new(), 0);
    for Insertion { byte_offset, arguments } in insertions {
        edited.push_str(text.get(copied_length..byte_offset)?);
        copied_length = byte_offset;
        for argument in arguments {
            edited.extend([" ", &quote_argument(&argument)?]);
        }
    }
    Some(edited + text.get(copied_length..)?)
}

fn quote_argument(argument: &str) -> Option<String> {
    if argument.contains(|c: char| c.is_control() || is_invisible(c)) {
        return None;
    }
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let option_length =
        argument.find('=').filter(|&length| argument.starts_with("--") && argument[..length].chars().all(is_safe));
    let (option, value) = argument.split_at(option_length.map_or(0, |length| length + 1));
    // Unquoted digits before `>` would be a file descriptor.
    let is_literal =
        argument == "!" || (value.chars().all(is_safe) && !value.bytes().all(|byte| byte.is_ascii_digit()));
    Some(if is_literal { argument.to_owned() } else { format!("{option}'{}'", value.replace('\'', r"'\''")) })
}
