//! Only Linux has mount namespaces. On other systems `prepare_sandbox` fails before this module is used.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::SystemTime;

#[derive(PartialEq, Eq)]
pub enum FileVersion {}

impl FileVersion {
    pub fn from_path(_path: &Path) -> Option<Self> {
        None
    }

    pub fn from_path_unchanged_since(_path: &Path, _time: SystemTime) -> Option<Self> {
        None
    }
}

pub enum NamespaceRoot {}

impl NamespaceRoot {
    pub fn from_pid(_pid: u32) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn is_mount_point(&self, _path: &Path) -> io::Result<bool> {
        match *self {}
    }
}

pub enum Notifier {}

impl Notifier {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn add_watch(&self, _directory: &Path) -> Option<i32> {
        match *self {}
    }

    pub fn read_events(&self) -> Option<Vec<(i32, Option<OsString>)>> {
        match *self {}
    }
}
