//! The `--glob` and `--type` options of `rg`. They are compiled only if a traversal runs.

use std::cell::OnceCell;
use std::sync::LazyLock;

use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{FileTypeDef, TypesBuilder};

use super::traversal_options::{covers_name_glob, get_literal_value, matches_any_glob, may_be_value};
use crate::policy::analysis::shell::arguments::Arguments;
use crate::policy::analysis::shell::field::Field;
use crate::policy::base::limits::{
    GLOB_MATCHES_PER_COST, IGNORE_BYTE_COST, IGNORE_WILDCARD_COST, MAX_EXPANDED_FILTER_BYTES,
};
use crate::policy::base::{Match, TraversalError, wildcard};
use crate::policy::traversal::{Glob, IgnoreStatus, TraversalContext};

static DEFAULT_TYPES: LazyLock<Vec<FileTypeDef>> = LazyLock::new(|| TypesBuilder::new().add_defaults().definitions());

#[derive(Debug, Default)]
pub struct GlobOverrides {
    /// Each glob, and whether it ignores case. The last one that matches applies.
    globs: Vec<(String, bool)>,
    /// A glob that is missing from `globs` can include any file.
    pub has_unknown_inclusion: bool,
    matcher: OnceCell<Override>,
}

impl GlobOverrides {
    /// Unless `is_understood`, only the exclusions after the last inclusion are kept.
    pub fn from_options(arguments: &Arguments, fields: &[Field], is_understood: bool) -> Self {
        let mut overrides = Self::default();
        let all_ignore_case = arguments.has_option("--glob-case-insensitive") && is_understood;
        // ripgrep applies every `--iglob` after every `--glob`.
        for (name, ignores_case) in [("--glob", all_ignore_case), ("--iglob", true)] {
            for option in arguments.options.iter().filter(|option| option.has_name(name)) {
                match get_literal_value(option, fields).filter(|_| !may_be_value(option, arguments)) {
                    Some(glob) if glob.starts_with('!') || (is_understood && !overrides.has_unknown_inclusion) => {
                        overrides.globs.push((glob, ignores_case));
                    }
                    _ => (overrides.globs, overrides.has_unknown_inclusion) = (Vec::new(), true),
                }
            }
        }
        overrides
    }

    pub fn compile_globs(&self, real_directory: &str, context: &TraversalContext) -> Result<(), TraversalError> {
        let mut builder = OverrideBuilder::new(format!("{real_directory}/"));
        for (glob, ignores_case) in &self.globs {
            context.consume_budget(glob.len() * IGNORE_BYTE_COST + IGNORE_WILDCARD_COST)?;
            let result = builder.case_insensitive(*ignores_case).and_then(|builder| builder.add(glob));
            result.map_err(|_| TraversalError::UnsupportedArgument(glob.clone()))?;
        }
        let matcher = builder.build().map_err(|_| TraversalError::UnsupportedArgument("--glob".to_owned()))?;
        _ = self.matcher.set(matcher);
        Ok(())
    }

    pub fn get_match_cost(&self) -> usize {
        self.globs.len().div_ceil(GLOB_MATCHES_PER_COST)
    }

    /// If any glob is an inclusion, a file that matches none is ignored.
    pub fn match_path(&self, printed_path: &str, is_directory: bool) -> IgnoreStatus {
        match self.matcher.get().map(|matcher| matcher.matched(printed_path, is_directory)) {
            Some(ignore::Match::Ignore(_)) => IgnoreStatus::Ignored,
            Some(ignore::Match::Whitelist(_)) => IgnoreStatus::Whitelisted,
            _ => IgnoreStatus::Unmatched,
        }
    }

    /// `Ignored` if every entry whose name matches `name_glob` is ignored, and `Whitelisted` if one can be included.
    pub fn match_name_glob(&self, name_glob: &str, is_directory: bool) -> IgnoreStatus {
        let mut has_inclusion = false;
        for (glob, ignores_case) in self.globs.iter().rev() {
            let Some(excluded) = glob.strip_prefix('!') else {
                let may_match = |glob: &String| {
                    let name = glob.trim_end_matches('/').rsplit('/').next().unwrap_or(glob);
                    Glob::new(name.trim_end(), *ignores_case).match_glob(name_glob) != Match::No
                };
                if expand_alternatives(glob).is_none_or(|globs| globs.iter().any(may_match)) {
                    return IgnoreStatus::Whitelisted;
                }
                // ripgrep skips an empty glob and a comment.
                has_inclusion |= !glob.trim().is_empty() && !glob.starts_with('#');
                continue;
            };
            let name = excluded.trim_start_matches("**/");
            let name = if is_directory { name.strip_suffix('/').unwrap_or(name) } else { name };
            if !name.contains(['/', '{']) && Glob::new(name, *ignores_case).match_glob(name_glob) == Match::Yes {
                return IgnoreStatus::Ignored;
            }
        }
        if has_inclusion && !is_directory { IgnoreStatus::Ignored } else { IgnoreStatus::Unmatched }
    }

    /// The arguments that exclude `glob` when they follow all existing options.
    pub fn build_exclusion(&self, glob: &str) -> Vec<String> {
        let follows_iglob = self.globs.last().is_some_and(|(_, ignores_case)| *ignores_case);
        // An unescaped trailing space is not part of a glob.
        let glob = glob.strip_suffix(' ').map_or_else(|| glob.to_owned(), |rest| format!("{rest}\\ "));
        vec![if follows_iglob { "--iglob" } else { "-g" }.to_owned(), format!("!{glob}")]
    }
}

fn expand_alternatives(glob: &str) -> Option<Vec<String>> {
    wildcard::expand_lists(glob, MAX_EXPANDED_FILTER_BYTES)
}

#[derive(Debug, Default)]
pub struct FileTypes {
    /// The globs of the types that `--type` selects. Empty without that option.
    selected_globs: Vec<Glob>,
    negated_globs: Vec<Glob>,
}

impl FileTypes {
    /// Returns `None` if a selected type is unknown, so that it can include any file.
    pub fn from_options(arguments: &Arguments, fields: &[Field]) -> Option<Self> {
        let iter_values = |name: &'static str| {
            let options = arguments.options.iter().filter(move |option| option.has_name(name));
            options.map(|option| get_literal_value(option, fields))
        };
        let mut types = Self::default();
        for type_name in iter_values("--type") {
            let type_name = type_name?;
            let mut globs = find_default_globs(&type_name).to_vec();
            for definition in iter_values("--type-add") {
                let definition = definition?;
                let (name, glob) = definition.split_once(':').filter(|(_, glob)| !glob.starts_with("include:"))?;
                globs.extend((name == type_name).then(|| glob.to_owned()));
            }
            let globs = globs.iter().map(|glob| expand_alternatives(glob)).collect::<Option<Vec<_>>>()?.concat();
            (!globs.is_empty()).then_some(())?;
            types.selected_globs.extend(globs.iter().map(|glob| Glob::new(glob, false)));
        }
        // A type's other globs differ between versions, so `--type-not` excludes only its main extension.
        for type_name in iter_values("--type-not").flatten().filter(|_| types.selected_globs.is_empty()) {
            let is_main_extension = |glob: &&String| {
                glob.strip_prefix("*.").is_some_and(|extension| extension == type_name || extension == "yml")
            };
            let globs = find_default_globs(&type_name).iter().filter(is_main_extension);
            types.negated_globs.extend(globs.map(|glob| Glob::new(glob, false)));
        }
        Some(types)
    }

    pub fn get_match_cost(&self) -> usize {
        (self.selected_globs.len() + self.negated_globs.len()) / GLOB_MATCHES_PER_COST
    }

    pub fn match_name(&self, name: &str) -> IgnoreStatus {
        if self.selected_globs.iter().any(|glob| glob.match_text(name) != Match::No) {
            IgnoreStatus::Whitelisted
        } else if !self.selected_globs.is_empty() || matches_any_glob(&self.negated_globs, name) {
            IgnoreStatus::Ignored
        } else {
            IgnoreStatus::Unmatched
        }
    }

    pub fn excludes_name(&self, name_glob: &str) -> bool {
        let is_unselected = self.selected_globs.iter().all(|glob| glob.match_glob(name_glob) == Match::No);
        (is_unselected && !self.selected_globs.is_empty()) || covers_name_glob(&self.negated_globs, name_glob)
    }
}

fn find_default_globs(type_name: &str) -> &'static [String] {
    DEFAULT_TYPES.iter().find(|definition| definition.name() == type_name).map_or(&[], FileTypeDef::globs)
}
