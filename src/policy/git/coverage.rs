//! Proves that pathspecs select no path that a restriction matches, and builds the exclusions that make this true.
//!
//! History can contain any path, so the proof compares patterns: it searches the product of their automata for a path
//! that the restriction matches and that the pathspecs select.

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind};

use super::pathspec::{Pathspec, PathspecSet};
use crate::policy::base::limits::{PATH_AUTOMATON_COST, PATH_AUTOMATON_STATE_COST};
use crate::policy::base::{Platform, wildcard};
use crate::policy::fs::{Environment, strip_directory_prefix};
use crate::policy::traversal::{ExclusionPattern, GLOBSTAR, TraversalContext};

/// The index of each regular expression in the automaton.
const RESTRICTION: usize = 0;
const INCLUSIONS: usize = 1;
const EXCLUSIONS: usize = 2;
const REGULAR_FILES: usize = 3;
const VALID_PATH: usize = 4;

/// The part of a restriction that is inside a work tree, with one `wildcard` pattern or `**` for each path component.
#[derive(Debug, PartialEq, Eq)]
pub struct RelativePattern(Vec<String>);

impl RelativePattern {
    /// The patterns that together match the paths of `pattern` below `root`.
    pub fn list_below_root(pattern: &ExclusionPattern, root: &str, environment: &Environment) -> Vec<Self> {
        let root = environment.platform.fold_path(root);
        let root_suffix = match &pattern.base_directory {
            // An unanchored pattern does not match the ancestors of `cwd`.
            None => environment.strip_cwd_alias_prefix(&root).unwrap_or(&root),
            Some(base) => match (strip_directory_prefix(base, &root), strip_directory_prefix(&root, base)) {
                (Some(root_suffix), _) => root_suffix,
                (None, Some(base_suffix)) => {
                    let base_components = base_suffix.split('/').skip(1).map(wildcard::escape_literal);
                    return vec![Self(base_components.chain(pattern.components.iter().cloned()).collect())];
                }
                (None, None) => return Vec::new(),
            },
        };
        let components = &pattern.components;
        let is_globstar = |index: usize| components.get(index).is_some_and(|component| component == GLOBSTAR);
        // The indexes of the components that can match the next name.
        let mut indexes = vec![0];
        for name in root_suffix.split('/').skip(1) {
            let skip_component = |index: usize| {
                components.get(index).filter(|glob| wildcard::matches_text(glob, name)).map(|_| index + 1)
            };
            let advance_index = |&index: &usize| match is_globstar(index) {
                true => [Some(index), skip_component(index + 1)],
                false => [skip_component(index), None],
            };
            indexes = indexes.iter().flat_map(advance_index).flatten().collect();
            indexes.sort_unstable();
            indexes.dedup();
        }
        let suffixes = indexes.into_iter().map(|index| &components[index..]).filter(|suffix| !suffix.is_empty());
        suffixes.map(|suffix| Self(suffix.to_vec())).collect()
    }

    /// The pathspecs that match the same paths.
    pub fn to_pathspecs(&self, platform: Platform) -> Vec<Pathspec> {
        let includes_descendants = self.0.last().is_some_and(|last| last == GLOBSTAR);
        let components = &self.0[..self.0.len() - usize::from(includes_descendants)];
        let ignores_case = platform != Platform::Linux;
        if !components.iter().any(|component| wildcard::has_wildcard(component)) {
            return vec![Pathspec {
                ignores_case,
                ..Pathspec::from_literal(&wildcard::unescape_pattern(&components.join("/")))
            }];
        }
        let collapse_asterisks = |component: &String| {
            let mut chars: Vec<_> = wildcard::iter_characters(component).map(|(_, c, escaped)| (c, escaped)).collect();
            chars.dedup_by(|left, right| component != GLOBSTAR && *left == ('*', false) && left == right);
            chars.into_iter().flat_map(|(c, is_escaped)| is_escaped.then_some('\\').into_iter().chain([c])).collect()
        };
        let glob = components.iter().map(collapse_asterisks).collect::<Vec<String>>().join("/");
        let descendants_glob = includes_descendants.then(|| format!("{glob}/**"));
        let create_pathspec = |text: String| {
            let literal_length = text.find(['*', '?', '[', '\\']).unwrap_or(text.len());
            Pathspec { text, literal_length, is_glob: true, ignores_case }
        };
        [glob].into_iter().chain(descendants_glob).map(create_pathspec).collect()
    }

    /// Whether `pathspecs` provably selects no path that this pattern matches. Paths below `regular_files` are ignored.
    pub fn is_disjoint_from(
        &self,
        pathspecs: &PathspecSet,
        regular_files: &[&str],
        context: &TraversalContext,
    ) -> bool {
        let platform = context.fs_cache.environment.platform;
        let equivalents = self.to_pathspecs(platform);
        let has_distinct_prefix = |equivalent: &Pathspec, inclusion: &Pathspec| {
            let [left, right] = [equivalent, inclusion].map(|it| it.get_literal_prefix().bytes());
            left.zip(right).any(|(left, right)| left.is_ascii() && !left.eq_ignore_ascii_case(&right))
        };
        let is_other_file = |equivalent: &Pathspec, inclusion: &Pathspec| {
            inclusion.is_exact()
                && regular_files.contains(&inclusion.text.as_str())
                && !equivalent.matches_path(&inclusion.text)
        };
        let is_trivially_disjoint = |equivalent: &Pathspec| {
            let mut inclusions = pathspecs.inclusions.iter();
            pathspecs.exclusions.contains(equivalent)
                || inclusions.all(|it| has_distinct_prefix(equivalent, it) || is_other_file(equivalent, it))
        };
        // `?` and a class match one character in a rule, but one byte in Git.
        let matches_characters = self.0.iter().any(|component| {
            wildcard::iter_characters(component).any(|(_, c, is_escaped)| !is_escaped && matches!(c, '?' | '['))
        });
        if !matches_characters && equivalents.iter().all(is_trivially_disjoint) {
            return true;
        }
        if !matches_characters && self.has_selected_example(pathspecs, regular_files) {
            return false;
        }
        let join_alternatives = |alternatives: Vec<String>| {
            if alternatives.is_empty() { r"[^\x00-\xff]".to_owned() } else { alternatives.join("|") }
        };
        let restrictions = equivalents.iter().map(|it| convert_pathspec(it, Unit::Character));
        let inclusions = pathspecs.inclusions.iter().map(|it| convert_pathspec(it, Unit::Byte));
        let regexes = [
            restrictions.map(|regex| regex.unwrap_or_else(|| ".*".to_owned())).collect(),
            inclusions.map(|regex| regex.unwrap_or_else(|| ".*".to_owned())).collect(),
            pathspecs.exclusions.iter().filter_map(|it| convert_pathspec(it, Unit::Byte)).collect(),
            regular_files.iter().map(|path| format!("{}/.*", escape_bytes(path))).collect(),
            vec!["[^/]+(?:/[^/]+)*".to_owned()],
        ];
        has_common_path(&regexes.map(join_alternatives), platform, context) == Some(false)
    }

    /// Tries the shortest path that the pattern matches, which decides most cases without an automaton.
    fn has_selected_example(&self, pathspecs: &PathspecSet, regular_files: &[&str]) -> bool {
        let names = self.0.iter().filter(|component| *component != GLOBSTAR);
        let example = names.map(|name| name.replace('*', "x")).collect::<Vec<_>>().join("/");
        let is_directory = |it: &&Pathspec| it.is_exact() && !regular_files.contains(&it.text.as_str());
        let directory = pathspecs.inclusions.iter().find(is_directory).filter(|_| self.0[0] == GLOBSTAR);
        let path = format!("{}/{example}", directory.map_or("", |it| it.text.trim_end_matches('/')));
        !example.is_empty() && !example.contains('\\') && pathspecs.selects_path(path.trim_start_matches('/'))
    }
}

/// What `?` and a negated class match.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Byte,
    Character,
}

/// Returns `None` for a class that has an escape, a named class or a non-ASCII member.
fn convert_pathspec(pathspec: &Pathspec, unit: Unit) -> Option<String> {
    let is_directory_text = pathspec.text.is_empty() || pathspec.text.ends_with('/');
    let literal = escape_bytes(&pathspec.text) + if is_directory_text { ".*" } else { "(?:/.*)?" };
    let mut rest = pathspec.get_wildcard_suffix();
    if rest.is_empty() {
        return Some(literal);
    }
    let any_byte = if pathspec.is_glob { "[^/]" } else { "." };
    let continuation = if unit == Unit::Character { r"[\x80-\xbf]*" } else { "" };
    let mut regex = escape_bytes(pathspec.get_literal_prefix());
    while let Some(c) = rest.chars().next() {
        let (fragment, length) = match c {
            '*' if pathspec.is_glob && rest.starts_with("**/") => ("(?:.*/)?".to_owned(), 3),
            '*' if rest == GLOBSTAR => (".*".to_owned(), 2),
            '*' => (format!("{any_byte}*"), 1),
            '?' => (format!("{any_byte}{continuation}"), 1),
            '\\' => rest[1..].chars().next().map(|c| (escape_bytes(&c.to_string()), 1 + c.len_utf8()))?,
            '[' => {
                let (class, length) = convert_class(rest)?;
                let continuation = if class.starts_with("[^") { continuation } else { "" };
                (format!("[{class}&&{}]{continuation}", if pathspec.is_glob { "[^/]" } else { r"[\x00-\xff]" }), length)
            }
            _ => (escape_bytes(&c.to_string()), c.len_utf8()),
        };
        regex.push_str(&fragment);
        rest = &rest[length..];
    }
    // The literal interpretation exists only in Git.
    Some(if unit == Unit::Byte { format!("{regex}|{literal}") } else { regex })
}

/// Returns the class at the start of `text` as a regular expression, and its length in `text`.
fn convert_class(text: &str) -> Option<(String, usize)> {
    let is_negated = text[1..].starts_with(['!', '^']);
    let start = 1 + usize::from(is_negated);
    let end = start + 1 + text.get(start + 1..)?.find(']')?;
    let mut members = &text.as_bytes()[start..end];
    if members.iter().any(|byte| matches!(byte, b'[' | b'\\' | 0x80..)) {
        return None;
    }
    let mut class = if is_negated { "[^" } else { "[" }.to_owned();
    loop {
        let (low, high, rest) = match members {
            [low, b'-', high, rest @ ..] => (low, high, rest),
            [member, rest @ ..] => (member, member, rest),
            [] => return Some((class + "]", end + 1)),
        };
        class.push_str(&(low <= high).then(|| format!(r"\x{low:02x}-\x{high:02x}"))?);
        members = rest;
    }
}

fn escape_bytes(text: &str) -> String {
    let escape_byte =
        |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!(r"\x{byte:02x}") };
    text.bytes().map(escape_byte).collect()
}

/// Whether a valid path matches the restriction and an inclusion, and no other of `regexes`. Returns `None` if the
/// search exceeds the budget or the automaton's cache.
fn has_common_path(regexes: &[String], platform: Platform, context: &TraversalContext) -> Option<bool> {
    context.consume_budget(PATH_AUTOMATON_COST + regexes.iter().map(String::len).sum::<usize>()).ok()?;
    let syntax = syntax::Config::new().unicode(false).utf8(false).dot_matches_new_line(true);
    let dfa = DFA::builder()
        // Clearing the cache would invalidate the visited states.
        .configure(DFA::config().match_kind(MatchKind::All).minimum_cache_clear_count(Some(0)))
        .syntax(syntax.case_insensitive(platform != Platform::Linux))
        .thompson(thompson::Config::new().utf8(false))
        .build_many(regexes)
        .ok()?;
    let cache = &mut dfa.create_cache();
    let bytes: Vec<u8> = dfa.byte_classes().representatives(..).filter_map(|unit| unit.as_u8()).collect();
    let mut pending = vec![dfa.start_state(cache, &start::Config::new().anchored(Anchored::Yes)).ok()?];
    let mut visited = foldhash::HashSet::default();
    while let Some(state) = pending.pop() {
        context.consume_budget(PATH_AUTOMATON_STATE_COST + bytes.len()).ok()?;
        let matches = list_matching_regexes(&dfa, cache, state)?;
        let is_selected = [RESTRICTION, INCLUSIONS, VALID_PATH].iter().all(|index| matches.contains(index));
        if is_selected && !matches.contains(&EXCLUSIONS) && !matches.contains(&REGULAR_FILES) {
            return Some(true);
        }
        for &byte in &bytes {
            let next_state = dfa.next_state(cache, state, byte).ok()?;
            pending.extend(visited.insert(next_state).then_some(next_state));
        }
    }
    Some(false)
}

/// The indexes of the regular expressions that match if the path ends in `state`.
fn list_matching_regexes(dfa: &DFA, cache: &mut Cache, state: LazyStateID) -> Option<Vec<usize>> {
    let final_state = dfa.next_eoi_state(cache, state).ok()?;
    let match_count = if final_state.is_match() { dfa.match_len(cache, final_state) } else { 0 };
    Some((0..match_count).map(|index| dfa.match_pattern(cache, final_state, index).as_usize()).collect())
}
