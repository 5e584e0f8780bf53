//! The plan that real rules and one traversal of a real directory produce. No test here needs bubblewrap.

use std::fs;
use std::path::Path;

use super::support::format_mounts;
use crate::error::{ErrorCode, Result};
use crate::policy::{EnvironmentConfig, Policy, Rules};
use crate::sandbox::config::{HostPrograms, SandboxConfig, SandboxOptions};
use crate::sandbox::inventory::collect_inventory;
use crate::sandbox::launch::MAX_TRAVERSAL_COST;
use crate::sandbox::plan::MountPlan;

/// Every path is relative to `cwd`.
#[derive(Default)]
struct Project<'a> {
    files: &'a [&'a str],
    symlinks: &'a [(&'a str, &'a str)],
    deny_rules: &'a [&'a str],
    allow_write: &'a [&'a str],
    env: &'a [(&'a str, &'a str)],
    addon: Option<&'a str>,
    max_traversal_cost: Option<usize>,
}

impl Project<'_> {
    /// Creates the project, and returns the mounts inside it with relative paths, and the inventory's warnings.
    fn plan_mounts(&self) -> Result<(Vec<String>, Vec<String>)> {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let (cwd, home_directories) = (root.join("project"), vec![root.join("home")]);
        for path in self.files.iter().map(|file| cwd.join(file)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        self.symlinks.iter().for_each(|(path, target)| std::os::unix::fs::symlink(target, cwd.join(path)).unwrap());
        let rules = Rules { disallowed: self.deny_rules.iter().map(ToString::to_string).collect(), ..Rules::default() };
        let environment = EnvironmentConfig {
            cwd: cwd.clone(),
            home_directories: home_directories.clone(),
            ..EnvironmentConfig::default()
        };
        let allow_write = self.allow_write.iter().map(ToString::to_string).collect();
        let config = SandboxConfig {
            options: SandboxOptions { allow_write, ..SandboxOptions::default() },
            policy: Policy::new(&rules, &environment).unwrap(),
            cwd: cwd.clone(),
            home_directories,
            additional_directories: Vec::new(),
            plugin_directories: Vec::new(),
            host_search_path: String::new(),
        };
        let (runtime, addon) = (cwd.join("bin/node"), cwd.join(self.addon.unwrap_or("missing.node")));
        let host_programs = HostPrograms { runtime: &runtime, addon: &addon };
        let env = self.env.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let max_cost = self.max_traversal_cost.unwrap_or(MAX_TRAVERSAL_COST);
        let (inventory, warnings) = collect_inventory(&config, Path::new("/bin/sh"), host_programs, &env, max_cost)?;
        let prefix = format!("{}/", cwd.display());
        let mounts = format_mounts(&MountPlan::from_inventory(&inventory)?);
        let mounts = mounts.iter().filter(|mount| mount.contains(&prefix)).map(|mount| mount.replace(&prefix, ""));
        Ok((mounts.collect(), warnings))
    }

    fn list_mounts(&self) -> Vec<String> {
        self.plan_mounts().unwrap().0
    }
}

fn list_project_mounts(files: &[&str], symlinks: &[(&str, &str)], deny_rules: &[&str]) -> Vec<String> {
    Project { files, symlinks, deny_rules, ..Project::default() }.list_mounts()
}

#[test]
fn mounts_restricted_directory_instead_of_its_files() {
    let files = ["secrets/a", "secrets/b/c", "data/1", "data/2", "dist/a", "dist/.env", "src/a.key", "src/a.rs"];
    let mounts = list_project_mounts(&files, &[], &["Read(secrets/**)", "Read(data/*)", "Edit(dist)", "Read(*.key)"]);
    assert_eq!(mounts, ["Masked data", "ReadOnly dist", "Masked dist/.env", "Masked secrets", "Masked src/a.key"]);
}

#[test]
fn ignores_deny_rules_without_path_pattern() {
    assert_eq!(list_project_mounts(&["a"], &[], &["Read", "Write", "Bash(cat:*)"]), Vec::<String>::new());
}

#[test]
fn derives_mounts_from_protected_list() {
    let files = [
        ".git/config",
        "a/.git",
        ".cortex/settings.json",
        ".cortex/plans/a.md",
        "b/.env",
        "c/.env/python",
        ".env.example",
    ];
    let expected = ["ReadOnly .cortex", "ReadWrite .cortex/plans", "ReadOnly .git", "ReadOnly a/.git", "Masked b/.env"];
    assert_eq!(list_project_mounts(&files, &[], &[]), expected);
}

#[test]
fn masks_target_of_restricted_symlink() {
    assert_eq!(list_project_mounts(&["config/values"], &[(".env", "config/values")], &[]), ["Masked config/values"]);
}

#[test]
fn keeps_protection_when_protected_symlink_points_to_cwd() {
    assert_eq!(list_project_mounts(&[".git/config"], &[(".cortex", ".")], &[]), ["ReadOnly .git"]);
}

#[test]
fn protects_sdk_package_and_runtime() {
    let addon = "node_modules/sdk/native/a.node";
    let project = Project { files: &[addon, "bin/node"], addon: Some(addon), ..Project::default() };
    assert_eq!(project.list_mounts(), ["ReadOnly bin/node", "ReadOnly node_modules/sdk"]);
}

#[test]
fn protects_only_code_directories_of_package_that_is_cwd() {
    let files = &["native/a.node", "dist/index.js", "src/lib.rs"];
    let project = Project { files, addon: Some("native/a.node"), ..Project::default() };
    assert_eq!(project.list_mounts(), ["ReadOnly dist", "ReadOnly native"]);
}

#[test]
fn rejects_cli_path_through_writable_symlink() {
    for (variable, symlink, expected) in [
        (("SNOWFLAKE_PRIVATE_KEY_FILE", "key.p8"), ("key.p8", ".env"), "the key file"),
        (("CORTEX_HOME", "data"), ("data", "../outside"), "the CLI's data directory"),
        (("SNOWFLAKE_HOME", "link"), ("link", "../outside"), "the Snowflake directory"),
        (("SNOWFLAKE_HOME", "sf"), ("sf/connections.toml", "../.env"), "the connection file"),
    ] {
        let files = &[".env", "sf/a", "../outside/a"];
        let project = Project { files, symlinks: &[symlink], env: &[variable], ..Project::default() };
        let error = project.plan_mounts().unwrap_err();
        assert_eq!(error.code, ErrorCode::InvalidOption);
        assert!(error.message.contains(expected) && error.message.contains(symlink.0), "{error}");
    }
}

#[test]
fn enforces_deny_rules_in_data_directory() {
    let project = Project {
        files: &["data/logs/a.pem", "data/logs/b.pem", "data/logs/.env", "data/a.lock"],
        deny_rules: &["Read(*.pem)", "Edit(*.lock)"],
        env: &[("CORTEX_HOME", "data")],
        ..Project::default()
    };
    let (mounts, warnings) = project.plan_mounts().unwrap();
    assert_eq!(mounts, ["ReadOnly data/a.lock", "Masked data/logs/a.pem", "Masked data/logs/b.pem"]);
    assert_eq!(warnings.len(), 2, "{warnings:?}");
}

#[test]
fn protects_configuration_of_symlinked_git_directory() {
    let project = Project {
        files: &["store/HEAD", "store/objects/a", "store/config", "store/hooks/a"],
        symlinks: &[(".git", "store")],
        allow_write: &[".git"],
        ..Project::default()
    };
    assert_eq!(project.list_mounts(), ["ReadOnly store/config", "ReadOnly store/hooks"]);
}

#[test]
fn protects_configuration_of_granted_submodule() {
    let files = &[".git/modules/x/HEAD", ".git/modules/x/objects/a", ".git/modules/x/config", ".git/modules/x/hooks/a"];
    for path in [".git/modules/x", ".git/modules"] {
        let mounts = Project { files, allow_write: &[path], ..Project::default() }.list_mounts();
        let grant = format!("ReadWrite {path}");
        let expected = ["ReadOnly .git", &grant, "ReadOnly .git/modules/x/config", "ReadOnly .git/modules/x/hooks"];
        assert_eq!(mounts, expected);
    }
}

#[test]
fn rejects_traversal_above_entry_limit() {
    let paths: Vec<_> = (0..1000).map(|index| format!("data/{index}")).collect();
    let files: Vec<_> = paths.iter().map(String::as_str).collect();
    let project = Project { files: &files, max_traversal_cost: Some(1000), ..Project::default() };
    let error = project.plan_mounts().unwrap_err();
    assert_eq!(error.code, ErrorCode::SandboxUnavailable);
    assert!(error.message.contains("project cannot be searched for restricted paths"), "{error}");
    assert!(error.message.contains("exceeds the traversal limit"), "{error}");
    assert_eq!(Project { deny_rules: &["Read(data/**)"], ..project }.list_mounts(), ["Masked data"]);
}
