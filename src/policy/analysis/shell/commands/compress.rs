//! `gzip` and the other programs that replace each operand with a compressed or decompressed file.

use super::analyzer::{CommandAnalyzer, TreeRoots};
use super::archive_readers::{GZIP_INPUT_SUFFIXES, find_suffixed_reads};
use super::traversal_options::has_option_prefix;
use crate::policy::analysis::shell::arguments::Arguments;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::analysis::shell::writes::{resolve_unknown_tree, resolve_with_effect};
use crate::policy::fs::{AccessKind, FileAccess, WriteEffect};
use crate::policy::specs::{ArgumentRole, Attribute};

/// The suffixes that decompression replaces with `.tar`.
const TAR_SUFFIXES: [&str; 7] = [".tgz", ".taz", ".tbz", ".tbz2", ".txz", ".tlz", ".tzst"];
/// `gzip` also removes these suffixes, which are not extensions.
const GZIP_SUFFIXES: [&str; 3] = ["-gz", "-z", "_z"];

pub struct Compressor {
    /// The suffix that compression appends.
    pub suffix: &'static str,
}

impl CommandAnalyzer for Compressor {
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let arguments = &command.arguments;
        let appends_suffix = self.suffix == ".gz"
            && (arguments.has_attribute(Attribute::Decompresses)
                || arguments.has_option("--list")
                || arguments.has_option("--test"));
        let mut accesses =
            find_suffixed_reads(command, if appends_suffix { &GZIP_INPUT_SUFFIXES } else { &[] }, resolver);
        let has_no_output_file = is_dry_run(arguments) || arguments.has_attribute(Attribute::ReplacesDestination);
        if has_no_output_file && arguments.is_fully_parsed() {
            return accesses;
        }
        let suffix = command.find_option_value("--suffix");
        let suffix = suffix.as_deref().map_or(Some(self.suffix), Field::get_single_text);
        let Some(suffix) = suffix.filter(|_| !arguments.has_attribute(Attribute::ReadsUnnamed)) else {
            accesses.push(create_unnamed_access(AccessKind::Write));
            return accesses;
        };
        for operand in command.iter_operands().filter(|operand| operand.role == ArgumentRole::Read) {
            let file = operand.field.as_ref();
            if arguments.has_attribute(Attribute::Recursive) {
                accesses.extend(resolve_unknown_tree(file, resolver));
            } else if !arguments.has_option("--keep") {
                accesses.extend(resolve_with_effect(file, WriteEffect::Remove, None, resolver));
            }
            let Some(paths) = file.get_possible_texts() else {
                accesses.extend(resolver.resolve_field(file, AccessKind::Write, None));
                continue;
            };
            for path in paths.iter().filter(|path| *path != "-") {
                if arguments.has_attribute(Attribute::UnnamedMembers) {
                    // The compressed file stores the name of the output.
                    let parent = path.rsplit_once('/').map_or(".", |(parent, _)| parent);
                    accesses.extend(resolve_unknown_tree(&Field::from_literal(&format!("{parent}/")), resolver));
                }
                for output in list_output_paths(path, suffix, command) {
                    resolver.push_accesses(&output, AccessKind::Write, None, false, &mut accesses);
                }
            }
        }
        accesses
    }

    fn reads_recursively(&self, command: &ParsedCommand) -> bool {
        Decompressor.reads_recursively(command)
    }

    fn list_tree_roots<'a>(&self, command: &'a ParsedCommand) -> Option<TreeRoots<'a>> {
        Decompressor.list_tree_roots(command)
    }
}

/// `zcat`, which prints the decompressed files.
pub struct Decompressor;

impl CommandAnalyzer for Decompressor {
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        find_suffixed_reads(command, &GZIP_INPUT_SUFFIXES, resolver)
    }

    fn reads_recursively(&self, command: &ParsedCommand) -> bool {
        command.arguments.has_attribute(Attribute::Recursive) || has_option_prefix(command, &["-r", "--rec"])
    }

    fn list_tree_roots<'a>(&self, command: &'a ParsedCommand) -> Option<TreeRoots<'a>> {
        Some(Ok(command.iter_operands().map(|operand| operand.field).collect()))
    }
}

/// In `bzip2`, `xz` and `zstd`, a later `-d` or `-z` overrides `-l` and `-t`.
fn is_dry_run(arguments: &Arguments) -> bool {
    let mut modes = (arguments.options.iter())
        .filter(|it| ["--list", "--test", "--decompress", "--compress"].iter().any(|name| it.has_name(name)));
    arguments.has_option("--stdout") || modes.next_back().is_some_and(|mode| mode.has_attribute(Attribute::DryRun))
}

fn list_output_paths(path: &str, suffix: &str, command: &ParsedCommand) -> Vec<String> {
    let mut outputs = Vec::new();
    let decompresses = command.arguments.has_attribute(Attribute::Decompresses);
    if decompresses {
        let name_offset = path.rfind('/').map_or(0, |offset| offset + 1);
        let extension =
            path[name_offset..].rfind('.').filter(|&offset| offset > 0).map(|offset| &path[name_offset + offset..]);
        for suffix in [suffix].into_iter().chain(extension).chain(GZIP_SUFFIXES) {
            let stem = path.len().checked_sub(suffix.len()).and_then(|offset| path.split_at_checked(offset));
            let Some((stem, _)) = stem.filter(|(_, actual)| actual.eq_ignore_ascii_case(suffix)) else { continue };
            outputs.push([stem, if TAR_SUFFIXES.contains(&suffix) { ".tar" } else { "" }].concat());
        }
        // `gunzip a` decompresses `a.gz`.
        outputs.extend(outputs.is_empty().then(|| path.to_owned()));
    }
    if !decompresses || !command.arguments.is_fully_parsed() {
        outputs.push([path, suffix].concat());
    }
    outputs.dedup();
    outputs
}
