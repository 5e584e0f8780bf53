//! The ignore files that apply in one directory, with ripgrep's order of precedence.
//!
//! `ignore::Walk` is not used because it blocks on a FIFO named `.gitignore` and cannot be charged to a budget.

use std::rc::Rc;

use ignore::gitignore::Gitignore;

use super::context::TraversalContext;
use super::ignore_file::{LineSelection, read_global_excludes, read_ignore_file, read_repository_excludes};
use crate::policy::base::TraversalError;
use crate::policy::fs::FileKind;

/// Which ignore files a program reads. The default is none.
#[derive(Clone, Debug, Default)]
pub struct IgnoreOptions {
    /// The program's own file name, such as `.rgignore`. It enables `.ignore` too.
    pub custom_file_name: Option<&'static str>,
    pub reads_gitignore: bool,
    pub reads_repository_excludes: bool,
    pub reads_global_excludes: bool,
    /// Whether the files in the ancestors of a root apply.
    pub reads_ancestors: bool,
    /// Whether Git's files apply outside a repository.
    pub applies_without_repository: bool,
    /// The absolute paths of files with the lowest precedence, in increasing order of precedence.
    pub additional_files: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoreStatus {
    Unmatched,
    Ignored,
    /// A `!` pattern matches. ripgrep then searches the file even if it is hidden.
    Whitelisted,
}

/// In decreasing order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum IgnoreSource {
    Custom,
    DotIgnore,
    Gitignore,
    RepositoryExcludes,
    GlobalExcludes,
    Additional,
}

#[derive(Clone)]
struct IgnoreLayer {
    source: IgnoreSource,
    matcher: Rc<Gitignore>,
    /// The length of the path of the file's directory. `None` if `matcher` applies to names.
    directory_length: Option<usize>,
}

#[derive(Clone, Default)]
pub struct IgnoreStack {
    /// In decreasing order of precedence.
    layers: Rc<Vec<IgnoreLayer>>,
    is_in_repository: bool,
    /// The call can write an ignore file, so any path can be whitelisted.
    is_unknown: bool,
}

impl IgnoreOptions {
    pub fn is_empty(&self) -> bool {
        self.custom_file_name.is_none() && !self.reads_gitignore && self.additional_files.is_empty()
    }
}

impl IgnoreStack {
    /// The stack above the directory `real_root`.
    pub fn from_root(
        real_root: &str,
        options: &IgnoreOptions,
        context: &TraversalContext,
    ) -> Result<Self, TraversalError> {
        let mut stack = Self { is_in_repository: options.applies_without_repository, ..Self::default() };
        if options.is_empty() || context.may_modify_ignore_files.get() {
            return Ok(Self { is_unknown: !options.is_empty(), ..stack });
        }
        for path in &options.additional_files {
            stack.push_layer(IgnoreSource::Additional, read_ignore_file(path, LineSelection::Names, context)?, None);
        }
        for matcher in if options.reads_global_excludes { read_global_excludes(context)? } else { Vec::new() } {
            stack.push_layer(IgnoreSource::GlobalExcludes, Some(matcher), None);
        }
        for (length, _) in real_root.match_indices('/') {
            let ancestor = &real_root[..length];
            let has_entry = |name: &str| context.get_file_kind(&format!("{ancestor}/{name}")) != Ok(FileKind::Missing);
            if options.reads_ancestors {
                stack.push_directory(ancestor, None, has_entry, options, context)?;
            } else {
                stack.is_in_repository |= has_entry(".git");
            }
        }
        Ok(stack)
    }

    /// Adds the ignore files of the directory that has `entries`. Later queries must use paths below `path`.
    pub fn enter_directory(
        &mut self,
        (path, real_path): (&str, &str),
        entries: &[(String, FileKind)],
        options: &IgnoreOptions,
        context: &TraversalContext,
    ) -> Result<(), TraversalError> {
        if options.is_empty() || self.is_unknown {
            return Ok(());
        }
        let hidden_names: Vec<_> = entries.iter().map(|(name, _)| name).filter(|name| name.starts_with('.')).collect();
        // A case-insensitive file system also opens `.IGNORE` as `.ignore`.
        let has_entry = |expected: &str| hidden_names.iter().any(|name| name.eq_ignore_ascii_case(expected));
        self.push_directory(real_path, Some(path.len()), has_entry, options, context)
    }

    fn push_directory(
        &mut self,
        directory: &str,
        directory_length: Option<usize>,
        has_entry: impl Fn(&str) -> bool,
        options: &IgnoreOptions,
        context: &TraversalContext,
    ) -> Result<(), TraversalError> {
        let selection = if directory_length.is_some() { LineSelection::All } else { LineSelection::Names };
        if options.reads_gitignore && has_entry(".git") {
            if !options.applies_without_repository {
                let is_of_outer_repository =
                    |source| matches!(source, IgnoreSource::Gitignore | IgnoreSource::RepositoryExcludes);
                Rc::make_mut(&mut self.layers).retain(|layer| !is_of_outer_repository(layer.source));
                self.is_in_repository = true;
            }
            if options.reads_repository_excludes {
                let matcher = read_repository_excludes(directory, selection, context)?;
                self.push_layer(IgnoreSource::RepositoryExcludes, matcher, directory_length);
            }
        }
        let files = [
            (IgnoreSource::Custom, options.custom_file_name),
            (IgnoreSource::DotIgnore, options.custom_file_name.and(Some(".ignore"))),
            (IgnoreSource::Gitignore, (options.reads_gitignore && self.is_in_repository).then_some(".gitignore")),
        ];
        for (source, name) in files {
            if let Some(name) = name.filter(|name| has_entry(name)) {
                let matcher = read_ignore_file(&format!("{directory}/{name}"), selection, context)?;
                self.push_layer(source, matcher, directory_length);
            }
        }
        Ok(())
    }

    /// The new layer takes precedence over the existing layers of the same `source`.
    fn push_layer(&mut self, source: IgnoreSource, matcher: Option<Gitignore>, directory_length: Option<usize>) {
        let Some(matcher) = matcher else { return };
        let layers = Rc::make_mut(&mut self.layers);
        let index = layers.partition_point(|layer| layer.source < source);
        layers.insert(index, IgnoreLayer { source, matcher: Rc::new(matcher), directory_length });
    }

    pub fn count_layers(&self) -> usize {
        self.layers.len()
    }

    /// `path` is an entry of the last entered directory, or one of that directory's ancestors.
    pub fn match_path(&self, path: &str, is_directory: bool) -> IgnoreStatus {
        if self.is_unknown {
            return IgnoreStatus::Whitelisted;
        }
        let is_active = |layer: &&IgnoreLayer| self.is_in_repository || layer.source != IgnoreSource::GlobalExcludes;
        for layer in self.layers.iter().filter(is_active) {
            let parent_length = layer.directory_length.or_else(|| path.rfind('/'));
            let Some(relative_path) = parent_length.and_then(|length| path.get(length + 1..)) else { continue };
            match layer.matcher.matched(relative_path, is_directory) {
                ignore::Match::Ignore(_) => return IgnoreStatus::Ignored,
                ignore::Match::Whitelist(_) => return IgnoreStatus::Whitelisted,
                ignore::Match::None => {}
            }
        }
        IgnoreStatus::Unmatched
    }
}
