//! The deny rules, ask rules and protected list, as they apply to each file of a traversal.

use crate::policy::base::{Platform, wildcard};
use crate::policy::evaluation::restriction::matches_alias;
use crate::policy::fs::{
    AccessKind, Environment, PROTECTED_NAME_GLOBS, compute_bigram_bits, find_protected_name, strip_directory_prefix,
};
use crate::policy::git::find_config_with_credential;
use crate::policy::rules::{PathGlob, Rule, RuleSet};
use crate::policy::traversal::{ExclusionPattern, GLOBSTAR, VisitedPath};

/// At any depth, a directory with this name protects key files whose names are not protected elsewhere.
const SNOWFLAKE_DIRECTORY_NAME: &str = ".snowflake";
/// A name that is protected only inside Snowflake's directories.
const KEY_FILE_NAME: &str = "a.pem";

/// The reason that a path is restricted from reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RestrictionCause {
    /// The text of the rule.
    DenyRule(String),
    AskRule(String),
    /// The name that an allow rule must mention.
    Protected(String),
}

pub struct RuleGlob<'a> {
    rule: &'a Rule,
    is_deny: bool,
    pub glob: &'a PathGlob,
}

pub struct ReadRestrictions<'a> {
    environment: &'a Environment,
    /// Those of the deny rules come first.
    globs: Vec<RuleGlob<'a>>,
    includes_protected_list: bool,
    /// Real paths that the sandbox makes unreadable.
    masked_paths: &'a [String],
}

impl RestrictionCause {
    pub fn get_rule(&self) -> Option<&str> {
        if let Self::DenyRule(rule) | Self::AskRule(rule) = self { Some(rule) } else { None }
    }
}

impl RuleGlob<'_> {
    pub fn to_cause(&self) -> RestrictionCause {
        let text = self.rule.text.clone();
        if self.is_deny { RestrictionCause::DenyRule(text) } else { RestrictionCause::AskRule(text) }
    }
}

impl<'a> ReadRestrictions<'a> {
    pub fn new(
        rules: &'a RuleSet,
        environment: &'a Environment,
        includes_protected_list: bool,
        masked_paths: &'a [String],
    ) -> Self {
        let mut globs = Vec::new();
        for (list, is_deny) in [(&rules.deny, true), (&rules.ask, false)] {
            for rule in list {
                let pattern = rule.as_path_pattern().filter(|_| !rule.applies_to_writes());
                globs.extend(pattern.iter().flat_map(|it| &it.globs).map(|glob| RuleGlob { rule, is_deny, glob }));
            }
        }
        Self { environment, globs, includes_protected_list, masked_paths }
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && !self.includes_protected_list
    }

    pub fn count_globs(&self) -> usize {
        self.globs.len()
    }

    pub fn is_masked(&self, path: VisitedPath) -> bool {
        self.masked_paths.iter().any(|mask| strip_directory_prefix(mask, path.real_path).is_some())
    }

    /// Returns the first result of `find` for the folded forms of `path`.
    fn find_in_aliases<T>(&self, path: VisitedPath, mut find: impl FnMut(&str) -> Option<T>) -> Option<T> {
        let platform = self.environment.platform;
        find(&platform.fold_path(path.real_path))
            .or_else(|| (path.path != path.real_path).then(|| find(&platform.fold_path(path.path)))?)
    }

    pub fn find_rule_glob(&self, path: VisitedPath) -> Option<&RuleGlob<'a>> {
        self.globs.first()?;
        let mut bigram_bits = 0;
        self.find_in_aliases(path, |alias| {
            bigram_bits |= compute_bigram_bits(alias);
            None::<()>
        });
        self.globs.iter().filter(|it| it.glob.bigram_bits & !bigram_bits == 0).find(|it| {
            self.find_in_aliases(path, |alias| matches_alias(it.glob, alias, self.environment).then_some(())).is_some()
        })
    }

    pub fn find_protected_name(&self, path: VisitedPath) -> Option<String> {
        let find_name = |alias: &str| find_protected_name(alias, AccessKind::Read, self.environment).map(str::to_owned);
        let find_config = || find_config_with_credential(path.real_path, self.environment).map(str::to_owned);
        self.includes_protected_list.then(|| self.find_in_aliases(path, find_name).or_else(find_config))?
    }

    /// Whether `directory` protects files that the patterns of `list_patterns` do not match.
    pub fn is_credential_directory(&self, directory: VisitedPath) -> bool {
        let [path, real_path] = [directory.path, directory.real_path].map(|path| format!("{path}/{KEY_FILE_NAME}"));
        self.find_protected_name(VisitedPath { path: &path, real_path: &real_path }).is_some()
    }

    /// The patterns of the protected names, then those of the rules. With `matches_names_on_disk`, a rule's pattern
    /// matches a name in any case if the platform does.
    pub fn list_patterns(&self, matches_names_on_disk: bool) -> Vec<(ExclusionPattern, RestrictionCause)> {
        let create_protected_pattern = |components: &[&str]| {
            let components: Vec<_> = components.iter().map(|&component| component.to_owned()).collect();
            let cause = RestrictionCause::Protected(components[1].clone());
            (ExclusionPattern { base_directory: None, components }, cause)
        };
        let mut patterns = Vec::new();
        if self.includes_protected_list {
            patterns.extend(PROTECTED_NAME_GLOBS.map(|glob| create_protected_pattern(&[GLOBSTAR, glob])));
            patterns.push(create_protected_pattern(&[GLOBSTAR, SNOWFLAKE_DIRECTORY_NAME, "*", GLOBSTAR]));
        }
        let ignores_case = matches_names_on_disk && self.environment.platform != Platform::Linux;
        for rule_glob in &self.globs {
            let PathGlob { base_directory, components, .. } = rule_glob.glob;
            let components = components.iter().map(|it| if ignores_case { expand_case(it) } else { it.clone() });
            let pattern = ExclusionPattern { base_directory: base_directory.clone(), components: components.collect() };
            patterns.push((pattern, rule_glob.to_cause()));
        }
        patterns
    }

    /// Whether `pattern` can match a path below `directory`.
    pub fn can_match_below(&self, pattern: &ExclusionPattern, directory: VisitedPath) -> bool {
        let Some(base) = &pattern.base_directory else { return true };
        let is_related =
            |alias: &str| strip_directory_prefix(alias, base).or(strip_directory_prefix(base, alias)).map(drop);
        self.find_in_aliases(directory, is_related).is_some()
    }
}

/// Replaces each letter of the lowercase `glob` with a bracket expression that has both of its cases.
fn expand_case(glob: &str) -> String {
    let (prefix, rest) = glob.split_at(glob.find('[').unwrap_or(glob.len()));
    let mut expanded = String::new();
    for (_, c, is_escaped) in wildcard::iter_characters(prefix) {
        match c {
            'a'..='z' => expanded.extend(['[', c, c.to_ascii_uppercase(), ']']),
            _ => expanded.extend(is_escaped.then_some('\\').into_iter().chain([c])),
        }
    }
    expanded + if rest.is_empty() { "" } else { "*" }
}
