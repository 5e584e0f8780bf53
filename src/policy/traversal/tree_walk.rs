//! A breadth-first traversal of directory trees, so that shallow files are visited before the budget ends.

use std::collections::VecDeque;
use std::rc::Rc;

use super::context::TraversalContext;
use super::exclusion::{Exclusion, ExclusionPattern, Insertion};
use super::file_set::{FileSet, FileVisitor, VisitedPath};
use super::filter::{ExcludedPath, TreeEntry, TreeFilter};
use super::ignore_stack::{IgnoreOptions, IgnoreStack};
use crate::policy::base::limits::{TRAVERSAL_BYTES_PER_COST, TRAVERSAL_SYMLINK_COST};
use crate::policy::base::{TraversalError, wildcard};
use crate::policy::fs::{FileKind, normalize_path, strip_directory_prefix};

#[derive(Clone, Debug, Default)]
pub struct WalkOptions {
    /// Applies below the roots. A root that is a symlink is always followed.
    pub follows_symlinks: bool,
    pub max_depth: Option<usize>,
    pub ignore: IgnoreOptions,
}

/// The traversal of one program in one working directory. As a `FileSet` it has the files below the roots. A root that
/// is a file is a named path, which rules match directly.
#[derive(Debug)]
pub struct TreeWalk {
    /// The absolute path of the program's working directory.
    pub directory: String,
    /// As the command names them. The empty root is the working directory, which is then not printed as a prefix.
    pub roots: Vec<String>,
    pub options: WalkOptions,
    pub filter: Box<dyn TreeFilter>,
}

pub trait EntryVisitor {
    fn enter_directory(&mut self, directory: &TreeEntry) -> bool;

    /// Receives each entry that the filter includes. An error ends the traversal.
    fn visit_entry(&mut self, entry: &TreeEntry) -> Result<(), TraversalError>;
}

struct PendingDirectory {
    printed_path: String,
    path: String,
    real_path: String,
    depth: usize,
    ignore_stack: IgnoreStack,
    /// The real directory of each symlink that was followed to reach this one.
    symlink_directories: Rc<Vec<String>>,
}

impl TreeWalk {
    /// Visits every entry that it can, and then returns the first error.
    pub fn visit_entries(
        &self,
        context: &TraversalContext,
        visitor: &mut dyn EntryVisitor,
    ) -> Result<(), TraversalError> {
        let mut queue = VecDeque::new();
        for root in &self.roots {
            queue.extend(self.visit_root(root, context, visitor)?);
        }
        if !queue.is_empty() {
            self.filter.prepare_matchers(&self.directory, context)?;
        }
        let mut first_error = None;
        while let Some(directory) = queue.pop_front() {
            match self.visit_directory(directory, &mut queue, context, visitor) {
                Err(TraversalError::BudgetExceeded) => {
                    return Err(first_error.unwrap_or(TraversalError::BudgetExceeded));
                }
                result => first_error = first_error.or(result.err()),
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    fn get_root_path(&self, root: &str, context: &TraversalContext) -> String {
        context.fs_cache.environment.join_path(&self.directory, root)
    }

    fn visit_root(
        &self,
        root: &str,
        context: &TraversalContext,
        visitor: &mut dyn EntryVisitor,
    ) -> Result<Option<PendingDirectory>, TraversalError> {
        let written_path = self.get_root_path(root, context);
        let (path, real_path) = (normalize_path(&written_path), context.resolve_path(&written_path)?);
        let is_directory = context.get_file_kind(&real_path)? == FileKind::Directory;
        let entry = TreeEntry {
            name: root.trim_end_matches('/').rsplit('/').next().unwrap_or(root),
            kind: if is_directory { FileKind::Directory } else { FileKind::File },
            printed_path: root,
            path: &path,
            real_path: &real_path,
            depth: 0,
        };
        let selection = self.filter.select_root(&entry);
        if selection.is_included {
            visitor.visit_entry(&entry)?;
        }
        if !(is_directory && selection.is_entered && self.should_enter(&entry, visitor)) {
            return Ok(None);
        }
        let ignore_stack = IgnoreStack::from_root(&real_path, &self.options.ignore, context)?;
        let (printed_path, symlink_directories) = (root.to_owned(), Rc::default());
        Ok(Some(PendingDirectory { printed_path, path, real_path, depth: 0, ignore_stack, symlink_directories }))
    }

    fn should_enter(&self, directory: &TreeEntry, visitor: &mut dyn EntryVisitor) -> bool {
        self.options.max_depth.is_none_or(|max_depth| directory.depth < max_depth) && visitor.enter_directory(directory)
    }

    fn visit_directory(
        &self,
        mut directory: PendingDirectory,
        queue: &mut VecDeque<PendingDirectory>,
        context: &TraversalContext,
        visitor: &mut dyn EntryVisitor,
    ) -> Result<(), TraversalError> {
        let entries = context.read_directory(&directory.real_path)?;
        let paths = (directory.path.as_str(), directory.real_path.as_str());
        directory.ignore_stack.enter_directory(paths, &entries, &self.options.ignore, context)?;
        let entry_cost = self.filter.get_entry_cost()
            + directory.ignore_stack.count_layers()
            + directory.path.len() / TRAVERSAL_BYTES_PER_COST;
        context.consume_budget(entries.len() * entry_cost)?;
        let mut buffers =
            [join_printed_path(&directory.printed_path, ""), format!("{}/", paths.0), format!("{}/", paths.1)];
        let prefix_lengths = buffers.each_ref().map(String::len);
        let mut first_error = None;
        for (name, kind) in entries.iter() {
            for (buffer, prefix_length) in buffers.iter_mut().zip(prefix_lengths) {
                buffer.truncate(prefix_length);
                buffer.push_str(name);
            }
            let [printed_path, path, real_path] = &buffers;
            let entry = TreeEntry { name, kind: *kind, printed_path, path, real_path, depth: directory.depth + 1 };
            match self.visit_child(&entry, &directory, context, visitor) {
                Ok(child) => queue.extend(child),
                Err(TraversalError::BudgetExceeded) => return Err(TraversalError::BudgetExceeded),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    fn visit_child(
        &self,
        entry: &TreeEntry,
        parent: &PendingDirectory,
        context: &TraversalContext,
        visitor: &mut dyn EntryVisitor,
    ) -> Result<Option<PendingDirectory>, TraversalError> {
        let is_followed = entry.kind == FileKind::Symlink && self.options.follows_symlinks;
        let target = is_followed.then(|| resolve_symlink(entry.real_path, context)).transpose()?;
        let entry = match &target {
            Some((real_path, kind)) => &TreeEntry { real_path, kind: *kind, ..*entry },
            None => entry,
        };
        let selection = self.filter.select_entry(entry, &parent.ignore_stack);
        if selection.is_included {
            visitor.visit_entry(entry)?;
        }
        if !(entry.is_directory() && selection.is_entered && self.should_enter(entry, visitor)) {
            return Ok(None);
        }
        let mut symlink_directories = Rc::clone(&parent.symlink_directories);
        if is_followed {
            Rc::make_mut(&mut symlink_directories).push(parent.real_path.clone());
            if symlink_directories.iter().any(|directory| strip_directory_prefix(entry.real_path, directory).is_some())
            {
                return Err(TraversalError::SymlinkLoop(entry.path.to_owned()));
            }
        }
        Ok(Some(PendingDirectory {
            printed_path: entry.printed_path.to_owned(),
            path: entry.path.to_owned(),
            real_path: entry.real_path.to_owned(),
            depth: entry.depth,
            ignore_stack: parent.ignore_stack.clone(),
            symlink_directories,
        }))
    }

    fn build_path_arguments(&self, path: &str, is_directory: bool, context: &TraversalContext) -> Option<Vec<String>> {
        let mut argument_groups = Vec::new();
        for root in &self.roots {
            let root_path = normalize_path(&self.get_root_path(root, context));
            let Some(rest) = strip_directory_prefix(&root_path, path) else { continue };
            let relative_path = rest.strip_prefix('/')?;
            let printed_path = &join_printed_path(root, relative_path);
            let excluded_path = ExcludedPath { printed_path, is_directory };
            argument_groups.push(self.filter.build_path_arguments(&excluded_path)?);
        }
        argument_groups.dedup();
        (!argument_groups.is_empty()).then(|| argument_groups.concat())
    }

    /// Whether a component of a root's own path matches `glob`. Filters apply only below the roots.
    fn has_root_component(&self, glob: &str, context: &TraversalContext) -> bool {
        self.roots.iter().any(|root| {
            let path = context.fs_cache.locate_path(&self.get_root_path(root, context));
            let environment = context.fs_cache.environment;
            let mut aliases =
                path.aliases.iter().map(|alias| environment.strip_cwd_alias_prefix(alias).unwrap_or(alias));
            !path.is_resolved() || aliases.any(|alias| alias.split('/').any(|name| wildcard::matches_text(glob, name)))
        })
    }
}

impl FileSet for TreeWalk {
    fn visit_files(&self, context: &TraversalContext, visitor: &mut dyn FileVisitor) -> Result<(), TraversalError> {
        self.visit_entries(context, &mut DescendantVisitor(visitor))
    }

    fn excludes_pattern(&self, pattern: &ExclusionPattern, context: &TraversalContext) -> bool {
        !self.options.follows_symlinks
            && pattern.iter_name_components().any(|(glob, directory_flags)| {
                directory_flags.iter().all(|&is_directory| self.filter.excludes_name(glob, is_directory))
                    && (directory_flags == [false] || !self.has_root_component(glob, context))
            })
    }

    fn build_arguments(&self, exclusion: &Exclusion, context: &TraversalContext) -> Option<Vec<String>> {
        match *exclusion {
            Exclusion::Path { path, is_directory } => self.build_path_arguments(path, is_directory, context),
            Exclusion::Name { glob, is_directory } => self.filter.build_name_arguments(glob, is_directory),
            Exclusion::Pattern(_) => None,
        }
    }

    fn build_insertions(&self, arguments: Vec<String>, _context: &TraversalContext) -> Option<Vec<Insertion>> {
        Some(Insertion::from_offsets(self.filter.get_insertion_offsets()?, &arguments))
    }

    fn follows_symlinks(&self) -> bool {
        self.options.follows_symlinks
    }
}

struct DescendantVisitor<'a>(&'a mut dyn FileVisitor);

impl EntryVisitor for DescendantVisitor<'_> {
    fn enter_directory(&mut self, directory: &TreeEntry) -> bool {
        self.0.enter_directory(VisitedPath { path: directory.path, real_path: directory.real_path })
    }

    fn visit_entry(&mut self, entry: &TreeEntry) -> Result<(), TraversalError> {
        if entry.depth > 0 && !entry.is_directory() {
            self.0.visit_file(VisitedPath { path: entry.path, real_path: entry.real_path });
        }
        Ok(())
    }
}

/// Returns the real path and the kind of the target. A missing target counts as a file, which the call can create.
pub fn resolve_symlink(path: &str, context: &TraversalContext) -> Result<(String, FileKind), TraversalError> {
    context.consume_budget(TRAVERSAL_SYMLINK_COST)?;
    let real_path = context.resolve_path(path)?;
    let is_directory = context.get_file_kind(&real_path)? == FileKind::Directory;
    Ok((real_path, if is_directory { FileKind::Directory } else { FileKind::File }))
}

fn join_printed_path(directory: &str, relative_path: &str) -> String {
    let separator = if directory.is_empty() || directory.ends_with('/') { "" } else { "/" };
    [directory, separator, relative_path].concat()
}
