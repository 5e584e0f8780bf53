//! Compares the project's files with what the user trusts.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::directories::{canonicalize_or_keep, find_project_directories, reject_process_relative_path};
use super::finding::{Cause, Finding};
use super::settings::find_causes;
use crate::error::{ErrorCode, Result};
use crate::settings_json::{SettingsJsonError, parse_root_object, read_regular_file_text};

const CONFIG_DIRECTORY_NAMES: [&str; 2] = [".cortex", ".claude"];
/// Regular files that commonly remain in a `plugins` directory without plugins.
const PLACEHOLDER_FILE_NAMES: [&str; 5] = [".gitkeep", ".keep", ".gitignore", ".DS_Store", "README.md"];
const MAX_REPORTED_FINDINGS: usize = 8;

#[derive(Debug)]
pub struct ProjectTrust {
    /// `settingSources` has `"project"`, which trusts `settings.json` and `plugins/`.
    pub trusts_project_source: bool,
    /// `settingSources` has `"local"`, which trusts `settings.local.json`.
    pub trusts_local_source: bool,
    pub loads_only_explicit_plugins: bool,
    /// The absolute paths in the `plugins` option. Naming a plugin trusts it.
    pub explicit_plugins: Vec<PathBuf>,
    /// The host's and the agent's home directories. Their files are the user's own settings, not a project's.
    pub home_directories: Vec<PathBuf>,
}

impl ProjectTrust {
    /// Fails with `UNTRUSTED_PROJECT` if the project around `cwd` has an untrusted file.
    pub fn verify_project(&self, cwd: &Path) -> Result<()> {
        let mut findings = Vec::new();
        for directory in find_project_directories(cwd) {
            for config_directory in CONFIG_DIRECTORY_NAMES.map(|name| directory.join(name)) {
                let is_absent = config_directory.symlink_metadata().is_err_and(|error| is_absence_error(&error));
                if !is_absent && !self.is_home_directory(&directory) && findings.len() < MAX_REPORTED_FINDINGS {
                    findings.extend(self.inspect_config_directory(&config_directory));
                }
            }
        }
        if findings.is_empty() {
            return Ok(());
        }
        let lines: Vec<_> = findings.iter().take(MAX_REPORTED_FINDINGS).map(Finding::to_string).collect();
        Err(ErrorCode::UntrustedProject.into_error(format!("Untrusted project: {}", lines.join("\n"))))
    }

    fn is_home_directory(&self, canonical_directory: &Path) -> bool {
        self.home_directories.iter().any(|home| canonicalize_or_keep(home) == canonical_directory)
    }

    fn inspect_config_directory(&self, config_directory: &Path) -> Vec<Finding> {
        let mut findings = Vec::new();
        if !self.trusts_project_source {
            findings.extend(self.inspect_settings_file(config_directory.join("settings.json"), "project"));
        }
        if !self.trusts_local_source {
            findings.extend(self.inspect_settings_file(config_directory.join("settings.local.json"), "local"));
        }
        if !self.trusts_project_source && !self.loads_only_explicit_plugins {
            findings.extend(self.inspect_plugins_directory(config_directory.join("plugins")));
        }
        findings
    }

    fn inspect_settings_file(&self, path: PathBuf, setting_source: &'static str) -> Vec<Finding> {
        let causes = match self.read_causes(&path) {
            Ok(causes) => causes,
            Err(SettingsJsonError::Io(error)) if is_absence_error(&error) => Vec::new(),
            Err(error) => vec![Cause::Unverifiable(error.to_string())],
        };
        let to_finding = |cause| Finding { path: path.clone(), cause, setting_source };
        causes.into_iter().take(MAX_REPORTED_FINDINGS).map(to_finding).collect()
    }

    fn read_causes(&self, path: &Path) -> std::result::Result<Vec<Cause>, SettingsJsonError> {
        reject_process_relative_path(path)?;
        let text = read_regular_file_text(path)?;
        let root = parse_root_object(&text)?;
        Ok(root.map(|root| find_causes(&root, !self.loads_only_explicit_plugins)).unwrap_or_default())
    }

    fn inspect_plugins_directory(&self, path: PathBuf) -> Vec<Finding> {
        let create_finding = |path, cause| Finding { path, cause, setting_source: "project" };
        match self.list_untrusted_plugins(&path) {
            Ok(plugins) => plugins.into_iter().map(|plugin| create_finding(plugin, Cause::Plugin)).collect(),
            Err(error) if is_absence_error(&error) => Vec::new(),
            Err(error) => vec![create_finding(path, Cause::Unverifiable(error.to_string()))],
        }
    }

    fn list_untrusted_plugins(&self, plugins_directory: &Path) -> io::Result<Vec<PathBuf>> {
        reject_process_relative_path(plugins_directory)?;
        let is_explicit = |path: &Path| {
            self.explicit_plugins.iter().any(|explicit| canonicalize_or_keep(explicit) == canonicalize_or_keep(path))
                && reject_process_relative_path(path).is_ok()
        };
        let mut plugins = Vec::new();
        if is_explicit(plugins_directory) {
            return Ok(plugins);
        }
        for entry in fs::read_dir(plugins_directory)? {
            let entry = entry?;
            let is_placeholder = PLACEHOLDER_FILE_NAMES.iter().any(|name| entry.file_name() == *name)
                && entry.file_type().is_ok_and(|file_type| file_type.is_file());
            if !is_placeholder && !is_explicit(&entry.path()) {
                plugins.push(entry.path());
            }
            if plugins.len() == MAX_REPORTED_FINDINGS {
                break;
            }
        }
        plugins.sort();
        Ok(plugins)
    }
}

fn is_absence_error(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
