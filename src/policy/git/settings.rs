//! The settings that change which command Git runs, and which branches it pushes.

use super::config::{Config, list_global_config_files, list_repository_config_files};
use super::refs::RefStore;
use super::repository::Repository;
use crate::policy::base::TraversalError;
use crate::policy::traversal::TraversalContext;

const SYSTEM_CONFIG_PATH: &str = "/etc/gitconfig";
const REMOTE_KEYS: [&str; 3] = ["remote.pushdefault", "branch.*.remote", "branch.*.pushremote"];

/// What a `git push` can use in place of the operands that it omits.
pub struct PushDefaults {
    pub remotes: Vec<String>,
    /// `None` if any branch can be pushed.
    pub branches: Option<Vec<String>>,
}

fn read_settings(
    repository: Option<&Repository>,
    keys: &[&str],
    context: &TraversalContext,
) -> Result<Config, TraversalError> {
    let environment = context.fs_cache.environment;
    let mut files = list_global_config_files(environment);
    files.push(environment.get_variable("GIT_CONFIG_SYSTEM").unwrap_or(SYSTEM_CONFIG_PATH).to_owned());
    files.extend(environment.get_variable("GIT_CONFIG_GLOBAL").map(str::to_owned));
    files.retain(|path| path != "/dev/null");
    files.extend(repository.into_iter().flat_map(list_repository_config_files));
    Config::read_files(files, keys, context)
}

/// Every definition of the alias `name` in `directory`.
pub fn list_alias_values(
    directory: &str,
    name: &str,
    context: &TraversalContext,
) -> Result<Vec<String>, TraversalError> {
    let key = format!("alias.{}", name.to_ascii_lowercase());
    let config = read_settings(Repository::discover(directory, context)?.as_ref(), &[&key], context)?;
    Ok(config.iter_values(&key).map(str::to_owned).collect())
}

/// The destinations of pushing the local branches `sources`, in which `HEAD` denotes the current branch. Without
/// `has_refspec`, the config can add others.
pub fn read_push_defaults(
    directory: &str,
    sources: &[&str],
    has_refspec: bool,
    context: &TraversalContext,
) -> Result<PushDefaults, TraversalError> {
    let Some(repository) = Repository::discover(directory, context)? else {
        return Ok(PushDefaults { remotes: Vec::new(), branches: Some(Vec::new()) });
    };
    let mut branches: Vec<_> = sources.iter().filter(|&&name| name != "HEAD").map(|&name| name.to_owned()).collect();
    if sources.contains(&"HEAD") {
        branches.extend(RefStore::new(&repository, context).read_current_branch()?);
    }
    let merge_keys: Vec<_> = branches.iter().map(|name| format!("branch.{name}.merge")).collect();
    let keys = ["push.default", "remote.*.push", "remote.*.mirror"].into_iter().chain(REMOTE_KEYS);
    let config =
        read_settings(Some(&repository), &Vec::from_iter(keys.chain(merge_keys.iter().map(String::as_str))), context)?;
    let has_mode = |modes: &[&str]| config.iter_values("push.default").any(|mode| modes.contains(&mode));
    let upstreams =
        merge_keys.iter().flat_map(|key| config.iter_values(key)).filter(|_| has_mode(&["upstream", "tracking"]));
    let refspecs: Vec<_> = config.iter_values("remote.*.push").collect();
    let destinations = refspecs.iter().filter_map(|refspec| refspec.rsplit([':', '+']).next()).chain(upstreams);
    branches.extend(destinations.map(|name| name.trim_start_matches("refs/heads/").to_owned()));
    let pushes_any_branch = !has_refspec
        && (has_mode(&["matching"])
            || config.may_be_enabled("remote.*.mirror")
            || refspecs.iter().any(|refspec| refspec.contains('*') || refspec.ends_with(':')));
    let remotes = REMOTE_KEYS.iter().flat_map(|key| config.iter_values(key)).chain(["origin"]);
    Ok(PushDefaults {
        remotes: remotes.map(str::to_owned).collect(),
        branches: (!pushes_any_branch).then_some(branches),
    })
}
