//! Prepares the bubblewrap command that starts the CLI.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::arguments::{BubblewrapOptions, OPTIONS_DESCRIPTOR};
use super::config::{HostPrograms, SandboxConfig, create_unavailable_error};
use super::inventory::{collect_inventory, resolve_path};
use super::mount_points::MountPoints;
use super::plan::{Access, MountPlan};
use super::request::Inventory;
use crate::error::Result;

/// In directory entries. A traversal of this size takes a few seconds.
pub const MAX_TRAVERSAL_COST: usize = 4_000_000;
/// `(variable, default directory in the home directory, replacement)` for each cache that package managers must write.
const CACHE_DIRECTORIES: [(&str, &str, &str); 2] =
    [("XDG_CACHE_HOME", ".cache", "/tmp/.cache"), ("npm_config_cache", ".npm", "/tmp/.cache/npm")];

/// bubblewrap must be spawned with an empty environment and with these descriptors after the CLI's three: a file that
/// contains `options`, the write end of a pipe for `--info-fd`, and `mask_descriptor_count` empty files.
#[cfg_attr(windows, expect(dead_code, reason = "bubblewrap is spawned only on Linux"))]
pub struct SandboxLaunch {
    /// bubblewrap's command line, which the CLI's arguments must follow.
    pub argv: Vec<OsString>,
    pub options: Vec<u8>,
    pub mask_descriptor_count: usize,
    pub mount_points: MountPoints,
    pub(super) plan: MountPlan,
    pub(super) inventory: Inventory,
    /// The time before the traversal.
    pub(super) start_time: SystemTime,
}

/// Blocks on file system access. `program` is the CLI's absolute path, and `env` is its environment.
pub fn prepare_sandbox(
    config: &SandboxConfig,
    program: &Path,
    host_programs: HostPrograms,
    env: &BTreeMap<String, String>,
) -> Result<SandboxLaunch> {
    if !cfg!(target_os = "linux") {
        return Err(create_unavailable_error(format!(
            "it requires Linux, and this system is {}. Run the host in a Linux container or virtual machine",
            std::env::consts::OS
        )));
    }
    let start_time = SystemTime::now();
    let (inventory, warnings) = collect_inventory(config, program, host_programs, env, MAX_TRAVERSAL_COST)?;
    let mut plan = MountPlan::from_inventory(&inventory)?;
    plan.warnings.extend(warnings);
    let bubblewrap = locate_bubblewrap(&config.host_search_path, &plan)?;
    let options = BubblewrapOptions::from_plan(&plan, &config.cwd, &redirect_caches(env, config, &plan));
    let argv =
        vec![bubblewrap.into(), "--args".into(), OPTIONS_DESCRIPTOR.to_string().into(), "--".into(), program.into()];
    let (mask_descriptor_count, mount_points) = (options.mask_descriptor_count, MountPoints::from_plan(&plan));
    Ok(SandboxLaunch {
        argv,
        options: options.to_bytes(),
        mask_descriptor_count,
        mount_points,
        plan,
        inventory,
        start_time,
    })
}

/// Skips every `bwrap` that a sandboxed program could have created or replaced.
fn locate_bubblewrap(search_path: &str, plan: &MountPlan) -> Result<PathBuf> {
    let mut skipped_path = None;
    let directories = std::env::split_paths(search_path).filter(|directory| directory.is_absolute());
    for candidate in directories.filter_map(|directory| which::which(directory.join("bwrap")).ok()) {
        let Ok(resolution) = resolve_path(&candidate) else { continue };
        let is_writable = |path: &Path| plan.get_access(path) == Access::ReadWrite;
        if !is_writable(&resolution.real_path) && !resolution.symlinks.iter().any(|(path, _)| is_writable(path)) {
            return Ok(resolution.real_path);
        }
        skipped_path.get_or_insert(candidate);
    }
    let detail = skipped_path.map(|path| format!(", except for {}, which the agent can write", path.display()));
    Err(create_unavailable_error(format!(
        "`bwrap` is not on the host's PATH{}. Install the bubblewrap package, for example with `apt-get install bubblewrap`",
        detail.unwrap_or_default()
    )))
}

/// Returns `env`, with each cache that is not writable moved to the private temporary directory.
fn redirect_caches(
    env: &BTreeMap<String, String>,
    config: &SandboxConfig,
    plan: &MountPlan,
) -> BTreeMap<String, String> {
    let mut env = env.clone();
    for (variable, default_directory, replacement) in CACHE_DIRECTORIES {
        let directory = env.get(variable).cloned().unwrap_or_else(|| format!("~/{default_directory}"));
        let is_writable = resolve_path(&config.make_absolute(&directory))
            .is_ok_and(|resolution| plan.get_access(&resolution.real_path) == Access::ReadWrite);
        if !is_writable {
            env.insert(variable.to_owned(), replacement.to_owned());
        }
    }
    env
}
