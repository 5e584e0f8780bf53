//! Builds plans from literal inventories, without a file system.

use crate::error::Result;
use crate::sandbox::plan::MountPlan;
use crate::sandbox::request::{Inventory, Origin, PathKind, PathRequest};

pub const CWD: &str = "/srv/app";

/// A path that ends in `/` is a directory, and one that ends in `?` is missing. `CWD` is always requested.
pub fn create_inventory(requests: &[(&str, Origin)]) -> Inventory {
    let to_request = |(path, origin): &(&str, Origin)| {
        let kind = match path.chars().last() {
            Some('/') => PathKind::Directory,
            Some('?') => PathKind::Missing,
            _ => PathKind::File,
        };
        PathRequest { path: path.trim_end_matches(['/', '?']).into(), kind, origin: origin.clone() }
    };
    let requests = [("/srv/app/", Origin::Workspace)].iter().chain(requests).map(to_request).collect();
    Inventory { cwd: CWD.into(), requests, ..Inventory::default() }
}

pub fn try_create_plan(requests: &[(&str, Origin)]) -> Result<MountPlan> {
    MountPlan::from_inventory(&create_inventory(requests))
}

pub fn create_plan(requests: &[(&str, Origin)]) -> MountPlan {
    try_create_plan(requests).unwrap()
}

pub fn deny_reads() -> Origin {
    Origin::ReadDenyRule("Read(x)".to_owned())
}

pub fn deny_writes() -> Origin {
    Origin::WriteDenyRule("Edit(x)".to_owned())
}

/// Formats each mount as `Access path`.
pub fn format_mounts(plan: &MountPlan) -> Vec<String> {
    plan.mounts.iter().map(|(path, mount)| format!("{:?} {}", mount.access, path.display())).collect()
}
