//! The mount plan as a pure function of the inventory.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::support::{CWD, create_inventory, create_plan, deny_reads, deny_writes, format_mounts, try_create_plan};
use crate::error::ErrorCode;
use crate::sandbox::plan::{Access, MAX_MOUNT_COUNT, MountPlan};
use crate::sandbox::request::Origin::{self, *};
use crate::sandbox::request::Symlink;

const SUBTREE_RULE: Origin = AllowRule { covers_subtree: true };

fn compute_access(requests: &[(&str, Origin)], path: &str) -> Access {
    create_plan(requests).get_access(Path::new(path))
}

#[test]
fn omits_mounts_that_change_no_access() {
    let plan = create_plan(&[
        ("/tmp/", Private),
        ("/tmp/other/.env", ReadProtected),
        ("/srv/app/models/", SUBTREE_RULE),
        ("/srv/app/secrets/", deny_reads()),
        ("/srv/app/secrets/.env", ReadProtected),
        ("/home/u/.gitconfig", WriteProtected),
        ("/usr/bin/", Dependency),
    ]);
    assert_eq!(format_mounts(&plan), ["ReadWrite /srv/app", "Masked /srv/app/secrets", "Private /tmp"]);
}

#[test]
fn prefers_more_specific_option_path() {
    let plan = create_plan(&[
        ("/srv/", DenyRead),
        ("/srv/shared/", AllowRead),
        ("/srv/shared/hr/", DenyRead),
        ("/srv/app/private/", DenyRead),
        ("/srv/app/private/public/", AllowRead),
    ]);
    let expected = [
        "Masked /srv",
        "ReadWrite /srv/app",
        "Masked /srv/app/private",
        "ReadWrite /srv/app/private/public",
        "ReadOnly /srv/shared",
        "Masked /srv/shared/hr",
    ];
    assert_eq!(format_mounts(&plan), expected);
    assert_eq!(plan.iter_masked_paths().collect::<Vec<_>>(), [Path::new("/srv/shared/hr")]);
}

#[test]
fn prefers_deny_read_at_equal_path() {
    for origin in [AllowRead, Workspace, SUBTREE_RULE, CliDependency] {
        assert_eq!(compute_access(&[("/data/", DenyRead), ("/data/", origin)], "/data"), Access::Masked);
    }
}

#[test]
fn lifts_read_protection_only_for_allow_read() {
    for (origin, expected) in [
        (AllowRead, Access::ReadOnly),
        (Workspace, Access::Masked),
        (SUBTREE_RULE, Access::Masked),
        (CliDependency, Access::Masked),
    ] {
        let requests =
            [("/home/u/.dbt/", ReadProtected), ("/home/u/.dbt/", origin), ("/home/u/.dbt/profiles.yml", ReadProtected)];
        assert_eq!(compute_access(&requests, "/home/u/.dbt/profiles.yml"), expected);
    }
}

#[test]
fn lifts_write_protection_only_for_subtree_rule() {
    for (covers_subtree, expected) in [(true, Access::ReadWrite), (false, Access::ReadOnly)] {
        let requests = [("/srv/app/.cortex/", WriteProtected), ("/srv/app/.cortex/", AllowRule { covers_subtree })];
        assert_eq!(compute_access(&requests, "/srv/app/.cortex"), expected);
    }
}

#[test]
fn protects_git_directory_of_workspace_inside_protected_directory() {
    let plan =
        create_plan(&[("/srv/", WriteProtected), ("/srv/app/", NotWriteProtected), ("/srv/app/.git/", WriteProtected)]);
    assert_eq!(format_mounts(&plan), ["ReadWrite /srv/app", "ReadOnly /srv/app/.git"]);
}

#[test]
fn exempts_cli_files_from_deny_read_and_connection_file_from_deny_rule() {
    let plan = create_plan(&[
        ("/sf/", DenyRead),
        ("/sf/connections.toml", deny_reads()),
        ("/sf/connections.toml", Connection),
        ("/sf/cortex/", CliData),
        ("/sf/cortex/secrets/", ReadProtected),
        ("/sf/cortex/hooks.json", Configuration),
    ]);
    let expected =
        ["Masked /sf", "ReadOnly /sf/connections.toml", "ReadWrite /sf/cortex", "ReadOnly /sf/cortex/hooks.json"];
    assert_eq!(format_mounts(&plan)[..4], expected);
}

#[test]
fn rejects_restriction_of_entire_data_directory() {
    for (request, expected) in [
        (("/sf/", deny_reads()), "`Read(x)`"),
        (("/sf/cortex/", deny_writes()), "`Edit(x)`"),
        (("/sf/cortex/", DenyRead), "sandbox.denyRead"),
    ] {
        let error = try_create_plan(&[("/sf/cortex/", CliData), request]).unwrap_err();
        assert_eq!(error.code, ErrorCode::InvalidOption);
        assert!(error.message.contains("data directory /sf/cortex") && error.message.contains(expected), "{error}");
    }
}

#[test]
fn rejects_unsearchable_data_directory() {
    let error = try_create_plan(&[("/sf/cortex/", CliData), ("/sf/cortex/", Unlistable)]).unwrap_err();
    assert!(error.message.contains("/sf/cortex cannot be searched"), "{error}");
}

#[test]
fn reveals_dependency_in_private_directory_but_not_in_deny_read() {
    assert_eq!(compute_access(&[("/run/", Private), ("/run/bin/", Dependency)], "/run/bin"), Access::ReadOnly);
    assert_eq!(compute_access(&[("/run/", Private), ("/run/", Dependency)], "/run"), Access::Private);
    assert_eq!(compute_access(&[("/homes/", DenyRead), ("/homes/u2/", Dependency)], "/homes/u2"), Access::Masked);
}

#[test]
fn monitors_missing_path_only_if_its_restriction_would_need_a_mount() {
    let plan = create_plan(&[
        ("/srv/app/.mcp.json?", WriteProtected),
        ("/home/u/.zshenv?", WriteProtected),
        ("/data/secrets?", deny_reads()),
        ("/tmp/", Private),
        ("/tmp/secrets?", deny_reads()),
    ]);
    assert_eq!(plan.missing_paths.keys().collect::<Vec<_>>(), ["/data/secrets", "/srv/app/.mcp.json"]);
    assert_eq!(format_mounts(&plan), ["ReadWrite /srv/app", "Private /tmp"]);
}

#[test]
fn pins_writable_ancestors_of_restricted_path() {
    let plan = create_plan(&[("/srv/app/a/b/dist/", deny_writes()), ("/home/u/.ssh/", ReadProtected)]);
    assert_eq!(plan.pinned_directories.iter().collect::<Vec<_>>(), ["/srv/app/a", "/srv/app/a/b"]);
}

#[test]
fn recreates_hidden_symlink_and_monitors_writable_one() {
    let mut inventory = create_inventory(&[("/tmp/", Private)]);
    let symlinks = [
        ("/tmp/link", Workspace),
        ("/tmp/.env", ReadProtected),
        ("/srv/app/.env", ReadProtected),
        ("/bin", Dependency),
    ];
    inventory.symlinks =
        symlinks.map(|(path, origin)| Symlink { path: path.into(), target: "target".into(), origin }).into();
    let plan = MountPlan::from_inventory(&inventory).unwrap();
    assert_eq!(plan.recreated_symlinks.keys().collect::<Vec<_>>(), ["/tmp/link"]);
    assert_eq!(plan.watched_symlinks.iter().map(|symlink| &symlink.path).collect::<Vec<_>>(), ["/srv/app/.env"]);
}

#[test]
fn rejects_masked_cwd() {
    for (request, cause) in
        [(("/srv/", deny_reads()), "denied by `Read(x)`"), (("/srv/app/", DenyRead), "in sandbox.denyRead")]
    {
        let error = try_create_plan(&[request]).unwrap_err();
        assert_eq!(error.code, ErrorCode::InvalidOption);
        assert!(error.message.contains(&format!("cwd {CWD} would be masked, because it is {cause}")), "{error}");
    }
}

#[test]
fn rejects_plan_above_mount_limit() {
    let paths: Vec<_> = (0..MAX_MOUNT_COUNT).map(|index| format!("/srv/app/{index}.pem")).collect();
    let requests: Vec<_> = paths.iter().map(|path| (path.as_str(), deny_reads())).collect();
    assert_eq!(create_plan(&requests[1..]).mounts.len(), MAX_MOUNT_COUNT);
    let error = try_create_plan(&requests).unwrap_err();
    assert_eq!(error.code, ErrorCode::SandboxUnavailable);
    assert!(error.message.contains("501 mounts, and the limit is 500. 500 paths are denied by `Read(x)`"), "{error}");
}

/// Generates requests with every origin except the two that take precedence over deny rules.
fn generate_requests() -> impl Strategy<Value = Vec<(String, Origin)>> {
    #[rustfmt::skip]
    let origins = vec![
        NotWriteProtected, WriteProtected, ReadProtected, Dependency, CliDependency, SUBTREE_RULE, Private, Configuration,
        AllowRead, Workspace, DenyRead, deny_writes(), deny_reads(),
    ];
    prop::collection::vec(("/d(/[ab]){1,3}/", prop::sample::select(origins)), 0..12)
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn enforces_deny_rules_in_any_request_order(requests in generate_requests()) {
        let mut requests: Vec<_> = requests.iter().map(|(path, origin)| (path.as_str(), origin.clone())).collect();
        let plan = create_plan(&requests);
        for path in requests.iter().map(|(path, _)| PathBuf::from(path).join("file")) {
            let has_ancestor_with = |expected| requests.iter().any(|(ancestor, origin)| *origin == expected && path.starts_with(ancestor));
            let access = plan.get_access(&path);
            prop_assert!(!has_ancestor_with(deny_reads()) || matches!(access, Access::Masked | Access::Private));
            prop_assert!(!has_ancestor_with(deny_writes()) || access != Access::ReadWrite);
            prop_assert!(has_ancestor_with(Workspace) || has_ancestor_with(SUBTREE_RULE) || access != Access::ReadWrite);
        }
        requests.reverse();
        prop_assert_eq!(create_plan(&requests), plan);
    }
}
