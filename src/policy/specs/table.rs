//! The table of all specs, which is loaded on first use.

use std::sync::LazyLock;

use super::attribute::Attribute;
use super::loader::load_specs;
use super::role::ArgumentRole;
use super::spec::CommandSpec;

const DATA_FILES: [&str; 7] = [
    include_str!("data/reading.txt"),
    include_str!("data/formats.txt"),
    include_str!("data/git.txt"),
    include_str!("data/writing.txt"),
    include_str!("data/runners.txt"),
    include_str!("data/tools.txt"),
    include_str!("data/sql.txt"),
];

static ROOT_SPEC: LazyLock<&CommandSpec> = LazyLock::new(|| load_specs(&DATA_FILES));

static UNKNOWN_SPEC: LazyLock<CommandSpec> = LazyLock::new(|| CommandSpec {
    roles: vec![ArgumentRole::Path],
    variadic_role_index: Some(0),
    ..CommandSpec::default()
});

/// The name of a `versioned` program can have a version suffix, as in `pip3` and `python3.12`.
pub fn find_spec(program: &str) -> Option<&'static CommandSpec> {
    ROOT_SPEC.find_subcommand(program).or_else(|| {
        let base_name = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        ROOT_SPEC.find_subcommand(base_name).filter(|spec| spec.has_attribute(Attribute::Versioned))
    })
}

/// The spec of a program that is not in the table. Each of its operands is a possible path.
pub fn get_unknown_spec() -> &'static CommandSpec {
    &UNKNOWN_SPEC
}

/// Each spec with its full command name, such as `git stash list`, sorted by that name.
#[cfg(test)]
pub fn list_specs() -> Vec<(String, &'static CommandSpec)> {
    let (mut specs, mut pending) = (Vec::new(), vec![(String::new(), *ROOT_SPEC)]);
    while let Some((parent_name, parent)) = pending.pop() {
        for (name, &spec) in parent.subcommands.iter().filter(|(name, spec)| **name == spec.name) {
            let entry = (format!("{parent_name} {name}").trim().to_owned(), spec);
            pending.push(entry.clone());
            specs.push(entry);
        }
    }
    specs.sort_by(|left, right| left.0.cmp(&right.0));
    specs
}
