//! The members that a command prints or extracts. An archive is not opened: it can hold any file of the project, with
//! any prefix, as `app/secrets/a` holds `secrets/a`.

use std::rc::Rc;

use crate::policy::analysis::shell::command::CommandAnalysis;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::script::ScriptAnalysis;
use crate::policy::analysis::shell::value::Value;
use crate::policy::analysis::shell::writes::is_dry_run;
use crate::policy::base::limits::ARCHIVE_COMPARISON_COST;
use crate::policy::base::{TraversalError, wildcard};
use crate::policy::fs::{
    AccessKind, FileAccess, FileKind, FileSystemCache, WriteEffect, contains_path, get_file_name, normalize_path,
};
use crate::policy::git::{RepositoryLocation, locate_repository};
use crate::policy::specs::{ArgumentRole, Attribute};
use crate::policy::traversal::{ExclusionPattern, FileSet, FileVisitor, GLOBSTAR, TraversalContext};

/// What remains of a member's path, in increasing order of the restrictions that stop matching it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum MemberPath {
    /// The path is appended to the output directory.
    Kept,
    /// Only the file name is certain to remain.
    FileName,
    /// The member is printed or renamed.
    Lost,
}

#[derive(Debug)]
struct ArchiveMembers {
    /// The text of the command.
    source: String,
    /// The work trees of `cwd` and of the command's working directories, whose files the archive can hold.
    directories: Vec<String>,
    /// The folded paths of the selected members, each with a leading slash. `None` if any member can be selected.
    selected_files: Option<Vec<String>>,
    member_path: MemberPath,
}

/// `command` has the attribute `extracts` or `renames-members`.
pub fn find_member_reads(
    command: &CommandAnalysis,
    analysis: &ScriptAnalysis,
    fs_cache: &FileSystemCache,
) -> Option<Rc<dyn FileSet>> {
    let (arguments, environment) = (&command.arguments, fs_cache.environment);
    // The files that `curl` and `wget` create come from a server.
    if arguments.spec.roles().contains(&ArgumentRole::Url) {
        return None;
    }
    if extracts_piped_archive(command)
        || (arguments.is_fully_parsed() && extracts_new_archive(command, analysis, fs_cache))
    {
        return None;
    }
    let member_path = match () {
        _ if arguments.attributes.contains_any(&[Attribute::PrintsMembers, Attribute::RenamesMembers]) => {
            MemberPath::Lost
        }
        _ if is_dry_run(command) => return None,
        // An unlisted option can print or rename the members.
        _ if !arguments.is_fully_parsed() => MemberPath::Lost,
        _ if arguments.has_attribute(Attribute::StripsDirectories) => MemberPath::FileName,
        _ => MemberPath::Kept,
    };
    let directories = command.directories.iter().flatten().filter_map(|directory| fs_cache.resolve_path(directory));
    let find_root = |directory: String| match locate_repository(&directory, fs_cache) {
        Some(RepositoryLocation::WorkTree(root)) => root,
        _ => directory,
    };
    let directories = directories.chain([environment.cwd.real.clone()]).map(find_root);
    let fold_path = |path: String| environment.platform.fold_path(&path).into_owned();
    Some(Rc::new(ArchiveMembers {
        source: command.to_string(),
        directories: directories.map(fold_path).collect(),
        selected_files: list_selected_files(command).map(|paths| paths.into_iter().map(fold_path).collect()),
        member_path,
    }))
}

/// Whether `command` extracts an archive that the previous command of its pipeline creates.
fn extracts_piped_archive(command: &ParsedCommand) -> bool {
    let archives = command.arguments.options.iter().filter(|option| option.has_attribute(Attribute::NamesArchive));
    matches!(command.stdin, Some(Value::Archive))
        && command.spec.name == "tar"
        && command.arguments.is_fully_parsed()
        && command.find_significant_assignment().is_none()
        && archives.filter_map(|option| option.get_value(&command.fields)).all(|archive| archive.equals_literal("-"))
}

/// Whether the archive of `command` is missing, and the script creates it from files whose reads the rules evaluate.
fn extracts_new_archive(command: &CommandAnalysis, analysis: &ScriptAnalysis, fs_cache: &FileSystemCache) -> bool {
    let options = command.arguments.options.iter().filter(|option| option.has_attribute(Attribute::NamesArchive));
    let operands = command.iter_operands().filter(|operand| operand.role == ArgumentRole::Read).map(|it| it.field);
    let archives: Vec<_> = options.filter_map(|option| option.get_value(&command.fields)).chain(operands).collect();
    let ([archive], [Some(directory)]) =
        (&archives[..], &command.caller_directories.as_ref().unwrap_or(&command.directories)[..])
    else {
        return false;
    };
    // `unzip` expands wildcards in the name of an archive, and appends `.zip` to one that is missing.
    let Some(name) = archive.get_single_text().filter(|name| !name.contains(['*', '?', '[', ':']) && *name != "-")
    else {
        return false;
    };
    let Some(path) = fs_cache.resolve_path(&fs_cache.environment.join_path(directory, name)) else { return false };
    let is_missing = |suffix: &&str| fs_cache.get_file_kind(&[&path, *suffix].concat()) == Some(FileKind::Missing);
    if !["", ".zip", ".ZIP"].iter().all(is_missing)
        || fs_cache.consume_budget(analysis.commands.len() * ARCHIVE_COMPARISON_COST).is_none()
    {
        return false;
    }
    let may_create_archive = |write: &FileAccess| {
        let is_related = |written: &String| contains_path(written, &path) || written.starts_with(&path);
        let written_path = (write.kind == AccessKind::Write && write.effect.as_deref() != Some(&WriteEffect::Remove))
            .then(|| write.resolve_path(fs_cache));
        written_path.is_some_and(|it| !it.is_resolved() || it.real_paths.iter().any(is_related))
    };
    let others = analysis.commands.iter().filter(|other| !std::ptr::eq(*other, command));
    let mut writers = others.filter(|other| other.iter_file_accesses().any(may_create_archive)).peekable();
    let is_archiver = |writer: &CommandAnalysis| {
        writer.analyzer.creates_archive(writer) && writer.iter_file_accesses().all(|access| access.effect.is_none())
    };
    writers.peek().is_some()
        && writers.all(is_archiver)
        && !analysis.redirects.iter().any(|it| may_create_archive(&it.value))
}

/// The operands that select members, if each names one file. A name with an extension is taken not to be a directory.
fn list_selected_files(command: &ParsedCommand) -> Option<Vec<String>> {
    let arguments = &command.arguments;
    if !arguments.is_fully_parsed() || arguments.has_attribute(Attribute::UnnamedMembers) {
        return None;
    }
    let parse_file = |field: &Field| {
        let text = field.get_single_text().filter(|text| !text.contains(['*', '?', '[', '\\', '@']))?;
        get_file_name(text).rfind('.').filter(|&offset| offset > 0 && !text.ends_with('.'))?;
        Some(normalize_path(text))
    };
    let members = command.iter_operands().filter(|operand| operand.role != ArgumentRole::Read);
    members.map(|member| parse_file(&member.field)).collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty())
}

impl FileSet for ArchiveMembers {
    fn visit_files(&self, _context: &TraversalContext, _visitor: &mut dyn FileVisitor) -> Result<(), TraversalError> {
        Err(TraversalError::UnknownMembers(self.source.clone()))
    }

    fn excludes_pattern(&self, pattern: &ExclusionPattern, _context: &TraversalContext) -> bool {
        let is_related =
            |base: &String| self.directories.iter().any(|it| contains_path(it, base) || contains_path(base, it));
        let still_matches = self.member_path == MemberPath::Kept && pattern.base_directory.is_none();
        still_matches
            || !pattern.base_directory.as_ref().is_none_or(is_related)
            || self
                .selected_files
                .as_ref()
                .is_some_and(|paths| !paths.iter().any(|path| may_match_member(pattern, path)))
    }

    fn reaches_protected_names(&self) -> bool {
        self.member_path == MemberPath::Lost
    }
}

/// The archive can have been made in any directory, so only the last name that `pattern` constrains is compared.
fn may_match_member(pattern: &ExclusionPattern, member: &str) -> bool {
    let base_name = pattern.base_directory.as_deref().map(|base| wildcard::escape_literal(get_file_name(base)));
    let glob = pattern.components.iter().rfind(|component| !matches!(component.as_str(), GLOBSTAR | "*"));
    glob.or(base_name.as_ref())
        .is_none_or(|glob| member.split('/').skip(1).any(|name| wildcard::matches_text(glob, name)))
}
