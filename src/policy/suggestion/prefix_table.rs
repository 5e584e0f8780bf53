//! The commands whose operands are known well enough to suggest a prefix rule. `prefixes.txt` documents the format.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::policy::analysis::shell::Field;

/// Subcommand names with which many programs execute arbitrary code.
#[rustfmt::skip]
const EXECUTING_SUBCOMMANDS: [&str; 15] = [
    "exec", "execute", "eval", "shell", "sh", "ssh", "console", "repl", "attach", "runner", "x", "script", "debug",
    "start-session", "env",
];
/// The number of names that `**` can match.
const MAX_COMMAND_GROUPS: usize = 4;

/// The alternatives for each word after the program.
type PrefixEntry = Vec<Vec<&'static str>>;

static ENTRIES_BY_PROGRAM: LazyLock<HashMap<&'static str, Vec<PrefixEntry>>> = LazyLock::new(|| {
    let mut entries_by_program = HashMap::<_, Vec<_>>::default();
    for line in include_str!("prefixes.txt").lines().filter(|line| !line.starts_with('#')) {
        let words: PrefixEntry = line.split_whitespace().map(|word| word.split('|').collect()).collect();
        let Some((programs, entry)) = words.split_first() else { continue };
        programs.iter().for_each(|&program| entries_by_program.entry(program).or_default().push(entry.to_vec()));
    }
    entries_by_program
});

/// The number of leading `arguments` that an entry of `program` matches, or `None` if no entry matches.
pub fn find_prefix_length(program: &str, arguments: &[Field]) -> Option<usize> {
    ENTRIES_BY_PROGRAM.get(program)?.iter().find_map(|entry| match_entry(entry, arguments))
}

pub fn is_executing_subcommand(field: &Field) -> bool {
    EXECUTING_SUBCOMMANDS.contains(&field.text.as_str())
}

fn match_entry(entry: &[Vec<&str>], arguments: &[Field]) -> Option<usize> {
    let Some((alternatives, remaining_entry)) = entry.split_first() else { return Some(0) };
    let max_length = if alternatives == &["**"] {
        let is_group = |field: &&Field| is_subcommand_name(field) && !is_executing_subcommand(field);
        arguments.iter().take(MAX_COMMAND_GROUPS).take_while(is_group).count()
    } else {
        let field = arguments.first()?;
        usize::from(alternatives.iter().any(|word| match word.strip_suffix('*') {
            Some(prefix) => {
                is_subcommand_name(field) && !is_executing_subcommand(field) && field.text.starts_with(prefix)
            }
            None => field.equals_literal(word),
        }))
    };
    (1..=max_length).find_map(|length| Some(length + match_entry(remaining_entry, &arguments[length..])?))
}

fn is_subcommand_name(field: &Field) -> bool {
    field.is_literal()
        && field.text.starts_with(char::is_alphabetic)
        && field.text.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
}

#[cfg(test)]
mod tests {
    use super::ENTRIES_BY_PROGRAM;
    use crate::policy::specs::find_spec;

    #[test]
    fn lists_each_program_by_canonical_spec_name() {
        for &program in ENTRIES_BY_PROGRAM.keys() {
            assert_eq!(find_spec(program).map(|spec| spec.name), Some(program));
        }
    }
}
