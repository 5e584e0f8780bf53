//! The directories that allow rules name, and the paths that deny rules and the protected list restrict.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::collector::Collector;
use super::resolution::{list_entries, resolve_path};
use crate::error::Result;
use crate::policy::{RestrictionKind, ScanResult, ScanScope};
use crate::sandbox::config::{create_path_error, create_unavailable_error};
use crate::sandbox::request::{Origin, PathKind, WatchDepth};

pub fn add_allow_rules(collector: &mut Collector) -> Result<()> {
    let workspace_paths = collector.list_paths(|origin| *origin == Origin::Workspace);
    let private_directories = collector.list_paths(|origin| *origin == Origin::Private);
    for base in collector.config.policy.get_path_rules().list_writable_bases() {
        let (rule, path) = (base.rule, &base.path);
        if path.parent().is_none() || path.starts_with("/proc") {
            let cause =
                format!("the rule `{rule}` would make {} writable. Name the directories that it needs", path.display());
            return Err(create_path_error("sandbox", cause));
        }
        // The rule matches real paths, so it allows nothing through a symlink.
        let resolution = resolve_path(path)
            .ok()
            .filter(|resolution| resolution.kind != PathKind::Missing && resolution.symlinks.is_empty());
        match resolution {
            _ if private_directories.contains(path) => {}
            Some(resolution) => {
                let paths = if resolution.kind == PathKind::Directory { &mut collector.traversal_roots } else { &mut collector.probed_paths };
                paths.insert(path.clone());
                collector.add_resolution(resolution, Origin::AllowRule { covers_subtree: base.covers_subtree });
            }
            None if workspace_paths.iter().chain(&private_directories).any(|directory| path.starts_with(directory)) => {}
            None => collector.warnings.push(format!(
                "The sandbox does not make {} writable for the rule `{rule}`, because it does not exist or is a symlink.",
                path.display()
            )),
        }
    }
    Ok(())
}

pub fn add_restrictions(collector: &mut Collector, max_cost: usize) -> Result<()> {
    let path_rules = collector.config.policy.get_path_rules();
    let mut skipped_directories: BTreeSet<_> = collector
        .list_paths(|origin| matches!(origin, Origin::Private | Origin::DenyRead | Origin::CliData))
        .into_iter()
        .collect();
    let writable_paths = collector.list_paths(|origin| matches!(origin, Origin::Workspace | Origin::AllowRule { .. }));
    for base in path_rules.list_denied_bases() {
        let is_writable = writable_paths.iter().any(|directory| base.path.starts_with(directory));
        if base.covers_subtree {
            collector.probed_paths.insert(base.path);
        // Outside the writable directories, which are traversed anyway, every path is already read-only.
        } else if !base.applies_to_writes
            && !is_writable
            && !skipped_directories.contains(&base.path)
            && base.path.is_dir()
        {
            collector.traversal_roots.insert(base.path);
        }
    }
    for directory in writable_paths.iter().filter(|path| path.is_dir()) {
        collector.probed_paths.extend(path_rules.list_write_protected_names().map(|name| directory.join(name)));
    }
    let [read_protected_paths, write_protected_paths] = path_rules.list_protected_paths();
    // These directories contain files that are protected by name, such as `~/.env` and `~/.snowflake/connections.toml`.
    for directory in collector.config.home_directories.iter().chain(&write_protected_paths) {
        collector.probe_entries(directory)?;
    }
    collector.inventory.protected_locations.extend(read_protected_paths.iter().cloned());
    let data_directories = collector.list_paths(|origin| *origin == Origin::CliData);
    let ancestors: BTreeSet<_> = read_protected_paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    for directory in ancestors {
        let is_above_home = directory.parent().is_none() || collector.contains_home_directory(directory);
        let is_in_data_directory = |path: PathBuf| data_directories.iter().any(|it| path.starts_with(it));
        if !is_above_home && directory.is_dir() && !directory.canonicalize().is_ok_and(is_in_data_directory) {
            collector.add_watched_directory(directory.to_owned(), WatchDepth::ProtectedLocations);
        }
    }
    collector.probed_paths.extend(read_protected_paths.into_iter().chain(write_protected_paths));
    // Git's object store is large, and no rule can match the names in it.
    skipped_directories.extend(collector.traversal_roots.iter().map(|root| root.join(".git/objects")));

    let scope = ScanScope {
        roots: &collector.traversal_roots,
        probed_paths: &collector.probed_paths,
        skipped_directories: &skipped_directories,
        max_cost,
    };
    let ScanResult { restrictions, directories } = scan_restrictions(collector, &scope)?;
    for directory in directories {
        let is_root = collector.traversal_roots.contains(&directory);
        collector.add_watched_directory(directory, if is_root { WatchDepth::Root } else { WatchDepth::Subdirectory });
    }
    restrictions.into_iter().try_for_each(|(path, kind)| add_scanned_path(collector, &path, kind))
}

/// Applies the deny rules below the CLI's data directory, where the protected list does not apply.
pub fn add_data_directory_restrictions(collector: &mut Collector, max_cost: usize) -> Result<()> {
    if collector.config.policy.get_path_rules().iter_deny_rules().next().is_none() {
        return Ok(());
    }
    let roots: BTreeSet<_> =
        collector.list_paths(|origin| *origin == Origin::CliData).into_iter().filter(|path| path.is_dir()).collect();
    let skipped_directories: BTreeSet<_> =
        collector.list_paths(|origin| matches!(origin, Origin::Private | Origin::DenyRead)).into_iter().collect();
    let scope = ScanScope {
        roots: &roots,
        probed_paths: &BTreeSet::new(),
        skipped_directories: &skipped_directories,
        max_cost,
    };
    let mut reported_rules = BTreeSet::new();
    for (path, kind) in scan_restrictions(collector, &scope)?.restrictions {
        match &kind {
            // The plan rejects a rule that matches the data directory itself.
            RestrictionKind::ReadDenyRule(rule) | RestrictionKind::WriteDenyRule(rule) => {
                if !roots.contains(&path) && reported_rules.insert(rule.clone()) {
                    collector.warnings.push(format!(
                        "The sandbox enforces `{rule}` on {}, in the CLI's data directory. The CLI cannot use that \
                         access either.",
                        path.display()
                    ));
                }
            }
            RestrictionKind::Unlistable => {}
            _ => continue,
        }
        add_scanned_path(collector, &path, kind)?;
    }
    Ok(())
}

fn scan_restrictions(collector: &Collector, scope: &ScanScope) -> Result<ScanResult> {
    collector.config.policy.get_path_rules().scan_restrictions(scope).map_err(|(root, error)| {
        create_unavailable_error(format!(
            "{} cannot be searched for restricted paths: {error}. List a smaller directory, or put its large \
             subdirectories in sandbox.denyRead",
            root.display()
        ))
    })
}

/// The traversal reports a name that is not UTF-8 in its lossy form, which several entries can share.
fn add_scanned_path(collector: &mut Collector, path: &Path, kind: RestrictionKind) -> Result<()> {
    let lossy_name = path.file_name().and_then(OsStr::to_str).filter(|name| name.contains(char::REPLACEMENT_CHARACTER));
    if let Some((lossy_name, parent)) = lossy_name.zip(path.parent()) {
        for entry in list_entries(parent)?.iter().filter(|entry| entry.file_name().to_string_lossy() == lossy_name) {
            add_restricted_entry(collector, &entry.path(), &kind)?;
        }
    }
    add_restricted_entry(collector, path, &kind)
}

fn add_restricted_entry(collector: &mut Collector, path: &Path, kind: &RestrictionKind) -> Result<()> {
    let origin = match kind {
        RestrictionKind::ReadDenyRule(rule) => {
            return collector.add_restriction(path, Origin::ReadDenyRule(rule.clone()));
        }
        RestrictionKind::WriteDenyRule(rule) => {
            return collector.add_restriction(path, Origin::WriteDenyRule(rule.clone()));
        }
        // A rule that lifts `WriteProtected` from the target would also lift it from every path below the target.
        RestrictionKind::WriteProtected if path.is_symlink() => {
            return collector.add_restriction(path, Origin::Configuration);
        }
        RestrictionKind::WriteProtected => return collector.add_restriction(path, Origin::WriteProtected),
        // While these are missing, the monitor finds them through the watches on their directories.
        RestrictionKind::ReadProtected => Origin::ReadProtected,
        RestrictionKind::Unlistable => Origin::Unlistable,
        // The target of a symlink does not inherit this exemption.
        RestrictionKind::NotWriteProtected if path.is_symlink() => return Ok(()),
        RestrictionKind::NotWriteProtected => Origin::NotWriteProtected,
    };
    let may_exist = path.try_exists().unwrap_or_else(|error| error.kind() == ErrorKind::PermissionDenied);
    if may_exist { collector.add_restriction(path, origin) } else { Ok(()) }
}
