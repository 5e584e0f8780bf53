//! Parses the files in `data/`. An entry starts in the first column:
//!
//! ```text
//! grep|egrep: read-only line-filter <pattern> <read>...
//!   preserves-lines: -i|--ignore-case -m|--max-count=text --color[=text]
//! ```
//!
//! Before the colon is the program, with its aliases after `|` and its subcommands after spaces. Commas separate
//! commands that share an entry. After the colon come the entry's attributes (`attribute.rs`) and the role of each
//! operand (`role.rs`), where `...` marks a variadic role. `@a+b` includes the options of the earlier entry `a b`,
//! and `=>a+b` declares the entry an alias of the command `a b`.
//!
//! Each indented line lists options, optionally after attributes and a colon. `=role` takes a value, attached or in
//! the next field. `[=role]` takes a value only if it is attached, and `=role,role` takes two.

use foldhash::HashMap;

use super::attribute::{Attribute, Attributes};
use super::role::ArgumentRole;
use super::spec::{CommandSpec, OptionSideEffect, OptionSpec};

/// A spec whose subcommands are still indexes into the list of nodes. Node 0 is the root.
#[derive(Default)]
struct SpecNode {
    spec: CommandSpec,
    children: HashMap<&'static str, usize>,
}

/// Returns a root spec whose subcommands are the programs. The specs are leaked, since they last for the process.
pub fn load_specs(sources: &[&'static str]) -> &'static CommandSpec {
    let mut nodes = vec![SpecNode::default()];
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let mut lines = sources.iter().flat_map(|source| source.lines()).filter(is_content).peekable();
    while let Some(header) = lines.next() {
        let (commands, terms) = header.split_once(':').unwrap_or((header, ""));
        let mut spec = parse_header_terms(terms, &nodes);
        while let Some(line) = lines.next_if(|line| line.starts_with(' ')) {
            parse_option_line(line).for_each(|option| spec.add_option(Box::leak(Box::new(option))));
        }
        commands.split(", ").for_each(|command| insert_spec(&mut nodes, command, spec.clone()));
    }
    link_subcommands(nodes)
}

fn parse_header_terms(terms: &'static str, nodes: &[SpecNode]) -> CommandSpec {
    let mut spec = CommandSpec::default();
    for term in terms.split_whitespace() {
        if let Some(role) = term.strip_prefix('<') {
            spec.variadic_role_index = spec.variadic_role_index.or(term.ends_with("...").then_some(spec.roles.len()));
            spec.roles.push(ArgumentRole::from_keyword(role.trim_end_matches(['>', '.'])));
        } else if let Some(command) = term.strip_prefix('@') {
            let included = &nodes[find_node_index(nodes, command.split('+'))].spec;
            included.options.iter().for_each(|option| spec.add_option(option));
        } else if let Some(command) = term.strip_prefix("=>") {
            spec.alias_target = Some(command);
        } else {
            spec.attributes |= Attribute::from_keyword(term).into();
        }
    }
    spec
}

fn parse_option_line(line: &'static str) -> impl Iterator<Item = OptionSpec> {
    let (keywords, options) = line.split_once(':').unwrap_or(("", line));
    let attributes = (keywords.split_whitespace().map(Attribute::from_keyword))
        .fold(Attributes::default(), |attributes, attribute| attributes | attribute.into());
    options.split_whitespace().map(move |text| {
        let (names, roles) = text.split_once('=').unwrap_or((text, ""));
        let value_roles: Vec<_> =
            roles.trim_end_matches(']').split_terminator(',').map(ArgumentRole::from_keyword).collect();
        OptionSpec {
            names: names.trim_end_matches('[').split('|').collect(),
            side_effect: OptionSideEffect::from_option(attributes, &value_roles),
            value_roles,
            is_attached_only: names.ends_with('['),
            attributes,
        }
    })
}

fn insert_spec(nodes: &mut Vec<SpecNode>, command: &'static str, spec: CommandSpec) {
    let (parent_names, names) = command.rsplit_once(' ').unwrap_or(("", command));
    let (parent_index, id) = (find_node_index(nodes, parent_names.split_whitespace()), nodes.len());
    nodes[parent_index].children.extend(names.split('|').map(|name| (name, id)));
    let name = names.split('|').next().unwrap_or(names);
    nodes.push(SpecNode { spec: CommandSpec { id, name, ..spec }, children: HashMap::default() });
}

fn find_node_index<'a>(nodes: &[SpecNode], names: impl Iterator<Item = &'a str>) -> usize {
    names.fold(0, |index, name| nodes[index].children[name])
}

/// A child always follows its parent in `nodes`, so iterating in reverse links each child first.
fn link_subcommands(nodes: Vec<SpecNode>) -> &'static CommandSpec {
    let last_index = nodes.len() - 1;
    let mut reversed_specs: Vec<&'static CommandSpec> = Vec::with_capacity(nodes.len());
    for SpecNode { spec, children } in nodes.into_iter().rev() {
        let subcommands =
            children.into_iter().map(|(name, index)| (name, reversed_specs[last_index - index])).collect();
        reversed_specs.push(Box::leak(Box::new(CommandSpec { subcommands, ..spec })));
    }
    reversed_specs[last_index]
}
