//! The private directories, and the paths in the session's options.

use std::path::{Path, PathBuf};

use super::collector::Collector;
use super::resolution::resolve_path;
use crate::error::Result;
use crate::sandbox::config::create_path_error;
use crate::sandbox::request::{Origin, PathKind};

/// bubblewrap's `/dev` contains an empty `/dev/shm`. `/var/run` is usually a symlink to `/run`.
const PRIVATE_DIRECTORIES: [&str; 5] = ["/dev", "/proc", "/run", "/var/run", "/tmp"];

pub fn add_private_directories(collector: &mut Collector) {
    let temporary_directory = collector.get_variable("TMPDIR").map(Path::new);
    let is_replaceable = |path: &&Path| path.is_absolute() && path.parent().is_some() && path.is_dir();
    for directory in PRIVATE_DIRECTORIES.map(Path::new).into_iter().chain(temporary_directory).filter(is_replaceable) {
        collector.add_optional_path(directory, Origin::Private);
    }
}

pub fn add_option_paths(collector: &mut Collector) -> Result<()> {
    let config = collector.config;
    collector.inventory.cwd = add_granted_path(collector, "cwd", &config.cwd, Origin::Workspace)?;
    for (option, paths, origin) in [
        ("additionalDirectories", &config.additional_directories, Origin::Workspace),
        ("sandbox.allowWrite", &config.options.allow_write, Origin::Workspace),
        ("sandbox.allowRead", &config.options.allow_read, Origin::AllowRead),
    ] {
        for path in paths {
            add_granted_path(collector, option, &config.make_absolute(path), origin.clone())?;
        }
    }
    for path in &config.options.deny_read {
        collector.add_restriction(&config.make_absolute(path), Origin::DenyRead)?;
    }
    Ok(())
}

/// Returns the real path.
fn add_granted_path(collector: &mut Collector, option: &str, path: &Path, origin: Origin) -> Result<PathBuf> {
    let create_error = |cause: &str| {
        create_path_error(option, format!("{} cannot be mounted in the sandbox: {cause}", path.display()))
    };
    let resolution = resolve_path(path).map_err(|error| create_error(&error.to_string()))?;
    let (real_path, cwd) = (&resolution.real_path, &collector.inventory.cwd);
    if resolution.kind == PathKind::Missing {
        return Err(create_error("it does not exist"));
    }
    if real_path.parent().is_none() || real_path.starts_with("/proc") || real_path == Path::new("/dev") {
        return Err(create_error(&format!("it would expose the host's {}", real_path.display())));
    }
    // The repository, or an agent in an earlier session, controls the symlinks in `cwd`.
    if let Some((symlink, _)) = resolution.symlinks.iter().find(|(symlink, _)| symlink.starts_with(cwd))
        && !real_path.starts_with(cwd)
    {
        let cause = format!("the symlink {} leads out of cwd. List {} instead", symlink.display(), real_path.display());
        return Err(create_error(&cause));
    }
    if resolution.kind == PathKind::Directory {
        collector.traversal_roots.insert(real_path.clone());
    } else {
        collector.probed_paths.insert(real_path.clone());
    }
    Ok(collector.add_resolution(resolution, origin))
}
