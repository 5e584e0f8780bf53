//! The traversal of `find`. An exclusion is a negated test before each action.

use super::analyzer::ProgramTraversal;
use super::find_expression::{Expression, Outcome, Test, parse_expression};
use super::traversal_options::get_literal_value;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::Match;
use crate::policy::base::limits::GLOB_MATCHES_PER_COST;
use crate::policy::fs::FileKind;
use crate::policy::specs::Attribute;
use crate::policy::traversal::{
    ExcludedPath, Glob, IgnoreStack, Selection, TreeEntry, TreeFilter, WalkOptions, escape_glob,
};

#[derive(Debug)]
struct FindFilter {
    expression: Expression,
    /// The least depth at which `-prune` takes effect. `None` with `-depth` or `-delete`, which disable it.
    min_pruned_depth: Option<usize>,
    follows_symlinks: bool,
    test_count: usize,
    insertion_offsets: Option<Vec<usize>>,
}

pub fn build_traversal(command: &ParsedCommand) -> ProgramTraversal {
    let arguments = &command.arguments;
    let follows_symlinks = arguments.has_attribute(Attribute::FollowsSymlinks);
    let parse_depth = |option| get_literal_value(option, &command.fields)?.parse().ok();
    let (expression, guard_indexes) = parse_expression(command)
        .map_or((Expression::Action(Match::Yes), None), |parsed| (parsed.expression, parsed.guard_indexes));
    let filter = FindFilter {
        expression,
        min_pruned_depth: (arguments.find_option("-mindepth").map_or(Some(0), parse_depth))
            .filter(|_| !arguments.has_option("-depth") && !arguments.has_option("-delete")),
        follows_symlinks,
        test_count: arguments.options.len(),
        insertion_offsets: guard_indexes
            .and_then(|indexes| indexes.into_iter().map(|index| command.fields[index].source_end).collect()),
    };
    let max_depth = arguments.find_option("-maxdepth").and_then(parse_depth);
    (WalkOptions { follows_symlinks, max_depth, ..WalkOptions::default() }, Box::new(filter))
}

/// `kind` is `File` for a FIFO, a socket and a device too.
fn match_kind(letters: &str, kind: FileKind, follows_symlinks: bool) -> Match {
    match kind {
        FileKind::Directory => Match::from_bool(letters.contains('d')),
        FileKind::Symlink => Match::from_bool(letters.contains('l')),
        _ if letters.contains('f') => Match::Yes,
        _ => Match::from_possibility(letters.contains(|c| c != 'd' && c != ',' && (c != 'l' || follows_symlinks))),
    }
}

impl FindFilter {
    fn evaluate_entry(&self, entry: &TreeEntry) -> Outcome {
        self.expression.evaluate_tests(&|test| match test {
            Test::Name(glob) => glob.match_text(entry.name),
            Test::Path(glob) => glob.match_text(entry.printed_path),
            // A root that is a symlink is resolved, although `find` can test the symlink itself.
            Test::Kind(_) if entry.depth == 0 && entry.path != entry.real_path => Match::Maybe,
            Test::Kind(letters) => match_kind(letters, entry.kind, self.follows_symlinks),
        })
    }

    /// Whether an action can be reached if each `-path` glob for which `is_path_matched` returns `true` matches.
    fn may_act_on_paths(&self, is_path_matched: impl Fn(&Glob) -> bool) -> bool {
        let match_test = |test: &Test| match test {
            Test::Path(glob) if is_path_matched(glob) => Match::Yes,
            _ => Match::Maybe,
        };
        self.expression.evaluate_tests(&match_test).acts != Match::No
    }
}

impl TreeFilter for FindFilter {
    fn get_entry_cost(&self) -> usize {
        self.test_count / GLOB_MATCHES_PER_COST
    }

    fn select_entry(&self, entry: &TreeEntry, _ignore_stack: &IgnoreStack) -> Selection {
        let outcome = self.evaluate_entry(entry);
        let is_pruned = outcome.prunes == Match::Yes && self.min_pruned_depth.is_some_and(|depth| entry.depth >= depth);
        let is_entered = entry.is_directory() && !is_pruned && {
            let prefix = format!("{}/", entry.printed_path.strip_suffix('/').unwrap_or(entry.printed_path));
            self.may_act_on_paths(|glob| glob.matches_every_extension(&prefix))
        };
        Selection { is_included: outcome.acts != Match::No, is_entered }
    }

    fn select_root(&self, root: &TreeEntry) -> Selection {
        Selection { is_included: !root.is_directory() || self.evaluate_entry(root).acts != Match::No, is_entered: true }
    }

    fn may_include_symlinks(&self) -> bool {
        let match_test = |test: &Test| match test {
            Test::Kind(letters) => Match::from_bool(letters.contains('l')),
            _ => Match::Maybe,
        };
        self.expression.evaluate_tests(&match_test).acts != Match::No
    }

    fn excludes_name(&self, name_glob: &str, is_directory: bool) -> bool {
        if is_directory {
            return !self.may_act_on_paths(|glob| glob.as_str() == format!("*/{name_glob}/*"));
        }
        let match_test = |test: &Test| match test {
            Test::Name(glob) => glob.match_glob(name_glob),
            Test::Path(_) => Match::Maybe,
            Test::Kind(letters) => match_kind(letters, FileKind::File, self.follows_symlinks),
        };
        self.expression.evaluate_tests(&match_test).acts == Match::No
    }

    fn build_name_arguments(&self, glob: &str, is_directory: bool) -> Option<Vec<String>> {
        Some(if is_directory { negate_test("-path", format!("*/{glob}/*")) } else { negate_test("-name", glob.into()) })
    }

    fn build_path_arguments(&self, path: &ExcludedPath) -> Option<Vec<String>> {
        let glob = escape_glob(path.printed_path)?;
        let descendants = if path.is_directory { negate_test("-path", format!("{glob}/*")) } else { Vec::new() };
        Some([negate_test("-path", glob), descendants].concat())
    }

    fn get_insertion_offsets(&self) -> Option<Vec<usize>> {
        self.insertion_offsets.clone()
    }
}

fn negate_test(name: &str, glob: String) -> Vec<String> {
    vec!["!".to_owned(), name.to_owned(), glob]
}
