//! Decides whether a Git directory that was created during a session makes Git run a program.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use gix_config::File;
use gix_config::file::Metadata;
use gix_config::file::init::Options;

use super::system::FileVersion;
use crate::sandbox::inventory::is_missing_error;

const MAX_CONFIG_BYTES: u64 = 64 * 1024;
/// These files select another config.
const REDIRECTING_ENTRIES: [&str; 2] = ["commondir", "config.worktree"];
/// No key of these sections names a program.
const INERT_SECTIONS: [&str; 7] = ["user", "author", "committer", "extensions", "advice", "color", "push"];
/// The other keys that `git init`, `git clone` and a usual setup write, without their subsections.
#[rustfmt::skip]
const INERT_KEYS: [&str; 30] = [
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
    "core.symlinks", "core.precomposeunicode", "core.autocrlf", "core.eol", "core.sparsecheckout", "core.longpaths",
    "remote.url", "remote.pushurl", "remote.fetch", "remote.tagopt", "remote.mirror", "remote.promisor",
    "remote.partialclonefilter", "branch.remote", "branch.merge", "branch.rebase", "submodule.url", "submodule.active",
    "init.defaultbranch", "commit.gpgsign", "tag.gpgsign", "pull.rebase", "pull.ff", "gc.auto",
    "lfs.repositoryformatversion",
];

/// Caches the result for one Git directory.
#[derive(Default)]
pub struct NewRepository {
    verified_versions: [Option<FileVersion>; 3],
}

impl NewRepository {
    /// Returns a hook, or a config file that can name a program.
    pub fn find_executed_file(&mut self, git_directory: &Path) -> io::Result<Option<PathBuf>> {
        let (hooks, config) = (git_directory.join("hooks"), git_directory.join("config"));
        let versions = [git_directory, &hooks, &config].map(FileVersion::from_path);
        if versions.iter().all(Option::is_some) && versions == self.verified_versions {
            return Ok(None);
        }
        let mut redirecting_files = REDIRECTING_ENTRIES.iter().map(|name| git_directory.join(name));
        let file = (redirecting_files.find(|path| path.symlink_metadata().is_ok()))
            .or(ignore_missing(find_hook(&hooks))?)
            .or(ignore_missing(is_inert_config(&config).map(|is_inert| (!is_inert).then_some(config)))?);
        if file.is_none() {
            self.verified_versions = versions;
        }
        Ok(file)
    }
}

fn ignore_missing(result: io::Result<Option<PathBuf>>) -> io::Result<Option<PathBuf>> {
    result.or_else(|error| if is_missing_error(&error) { Ok(None) } else { Err(error) })
}

fn find_hook(directory: &Path) -> io::Result<Option<PathBuf>> {
    // The name of a hook has no extension, unlike the samples that `git init` copies.
    let mut paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    paths.find(|path| !path.as_ref().is_ok_and(|path| path.extension().is_some())).transpose()
}

fn is_inert_config(path: &Path) -> io::Result<bool> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_CONFIG_BYTES {
        return Ok(false);
    }
    let bytes = fs::read(path)?;
    let Ok(file) = File::from_bytes_no_includes(&bytes, Metadata::api(), Options::default()) else { return Ok(false) };
    Ok(file.sections().all(|section| {
        let section_name = section.header().name().to_string().to_ascii_lowercase();
        let is_inert_key =
            |name: String| INERT_KEYS.contains(&&*format!("{section_name}.{}", name.to_ascii_lowercase()));
        INERT_SECTIONS.contains(&&*section_name) || section.body().value_names().all(is_inert_key)
    }))
}
