//! `cd`, `pushd`, `popd` and `pwd`.

use super::analyzer::{AccessContext, CommandAnalyzer, StateChange, StateContext};
use crate::policy::analysis::shell::directories::{
    Directories, collect_directories, create_unknown_directories, join_to_directory,
};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::value::Value;
use crate::policy::base::limits::{CD_DIRECTORY_BYTES_PER_COST, CD_DIRECTORY_COST, MAX_CD_TARGETS};
use crate::policy::fs::normalize_path;
use crate::policy::specs::Attribute;

pub struct Pwd;

impl CommandAnalyzer for Pwd {
    fn predict_output(&self, command: &ParsedCommand, _context: &AccessContext) -> Option<Value> {
        (command.fields.len() == 1).then(|| Value::from_directories(&command.directories))
    }
}

/// `popd`, and zsh's `chdir`, which Bash lacks.
pub struct Popd;

impl CommandAnalyzer for Popd {
    fn get_state_change(&self, _command: &ParsedCommand, _context: &StateContext) -> Option<StateChange> {
        Some(StateChange::ChangeDirectory(create_unknown_directories()))
    }
}

pub struct Cd;

impl CommandAnalyzer for Cd {
    fn get_state_change(&self, command: &ParsedCommand, context: &StateContext) -> Option<StateChange> {
        let directories = resolve_target_directories(command, context).unwrap_or_else(create_unknown_directories);
        Some(StateChange::ChangeDirectory(directories))
    }
}

fn resolve_target_directories(command: &ParsedCommand, context: &StateContext) -> Option<Directories> {
    let StateContext { fs_cache, state, .. } = *context;
    let (environment, arguments) = (fs_cache.environment, &command.arguments);
    // Each `cd` that can fail adds directories that all later commands must be resolved against.
    let size: usize = state.directories.iter().flatten().map(|directory| CD_DIRECTORY_COST + directory.len()).sum();
    fs_cache.consume_budget(size / CD_DIRECTORY_BYTES_PER_COST)?;

    let home = state.get_variable("HOME").map_or(environment.get_home_directory(), Value::get_single_text);
    // Without an operand, `pushd` enters a directory from the stack.
    let home = home.filter(|_| command.spec.has_attribute(Attribute::ReadOnly)).map(Field::from_literal);
    let target = command.iter_operand_fields().next().or(home.as_ref())?;
    let may_search_cdpath = environment.is_exported("CDPATH")
        || ["CDPATH", "cdpath"].iter().any(|name| state.get_variable(name).is_some())
        || !command.assignments.is_empty();
    let is_direct_path =
        |text: &String| text != "-" && !text.starts_with('+') && (!may_search_cdpath || text.starts_with(['/', '.']));
    let texts = target.get_possible_texts()?;
    if target.has_tilde || !texts.iter().all(is_direct_path) || arguments.first_unlisted_index.is_some() {
        return None;
    }

    let mut directories = Vec::new();
    let mut pairs = state.directories.iter().flat_map(|directory| texts.iter().map(move |text| (directory, text)));
    for (directory, text) in pairs.by_ref().take(MAX_CD_TARGETS) {
        let path = join_to_directory(directory.as_deref(), text, environment);
        directories.push(path.as_deref().map(normalize_path));
        // After a symlink, `cd` resolves `..` lexically and `cd -P` resolves it physically.
        if let Some(path) = path.filter(|path| path.contains("..") || arguments.has_option("-P")) {
            let real_path = fs_cache.resolve_path(&path);
            let is_equivalent = real_path.is_some()
                && real_path == fs_cache.resolve_path(&normalize_path(&path))
                && arguments.options.is_empty();
            directories.extend((!is_equivalent).then_some(real_path));
        }
    }
    directories.extend(pairs.next().map(|_| None));
    // With an empty target `cd` keeps its directory, and with no target it enters the home directory.
    if !target.is_literal() && !target.is_glob() {
        directories.extend(state.directories.iter().cloned());
        directories.extend(target.may_split().then_some(None));
    }
    Some(collect_directories(directories.into_iter()))
}
