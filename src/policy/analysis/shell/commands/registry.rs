//! Maps programs to their analyzers.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::specs::find_spec;

/// A program that has a spec is listed by its canonical name, which covers its aliases and subcommands.
const ANALYZERS: &[(&[&str], &dyn CommandAnalyzer)] = &[
    (&["7z"], &super::archivers::SevenZip),
    (&["alias"], &super::eval::Alias),
    (&["awk"], &super::awk::Awk),
    (&["bash"], &super::shells::BASH),
    (&["break", "continue", "return", "shift", "logout", "bye"], &super::arithmetic::CountBuiltin),
    (&["bzip2", "bunzip2"], &super::compress::Compressor { suffix: ".bz2" }),
    (&["cd", "pushd"], &super::cd::Cd),
    (&["csplit"], &super::split::Split { default_prefix: "xx", first_counter: "00" }),
    (&["curl"], &super::curl::Curl),
    (&["date"], &super::date::Date),
    (&["dbt"], &super::dbt::Dbt),
    (&["declare", "typeset", "local", "readonly", "private"], &super::builtins::Declare),
    (&["dd"], &super::dd::Dd),
    (&["diff"], &super::diff::Diff),
    (&["echo"], &super::echo::Echo),
    (&["env"], &super::env::Env),
    (&["eval"], &super::eval::Eval),
    (&["exit"], &super::builtins::Exit),
    (&["export"], &super::builtins::Export),
    (&["fd"], &super::fd::Fd),
    (&["find"], &super::find::Find),
    (&["git"], &super::git::Git),
    (&["go"], &super::go::Go),
    (&["grep"], &super::grep::Grep),
    (&["gzip", "gunzip"], &super::compress::Compressor { suffix: ".gz" }),
    (&["hash", "enable"], &super::eval::Hash),
    (&["iconv"], &super::iconv::Iconv),
    (&["jar"], &super::archivers::Jar),
    (&["jq"], &super::jq::Jq),
    (&["kubectl"], &super::kubectl::Kubectl),
    (&["ls"], &super::ls::Ls),
    (&["make", "just", "rake", "task"], &super::make::Make),
    (&["mapfile", "readarray", "compgen"], &super::eval::CallbackBuiltin),
    (&["parallel"], &super::parallel::Parallel),
    (&["popd", "chdir"], &super::cd::Popd),
    (&["printf"], &super::printf::Printf),
    (&["ps"], &super::ps::Ps),
    (&["psql"], &super::sql_clients::Psql),
    (&["pwd"], &super::cd::Pwd),
    (&["pwsh", "cmd", "wsl", "iex", "start"], &super::shells::WindowsShell),
    (&["python", "coverage"], &super::package_runners::Python),
    (&["read"], &super::builtins::Read),
    (&["rg"], &super::ripgrep::Ripgrep),
    (&["rsync"], &super::rsync::Rsync),
    (&["sed"], &super::sed::Sed),
    (&["seq"], &super::seq::Seq),
    (&["set"], &super::builtins::Set),
    (&["set-alias", "new-alias", "sal", "nal"], &super::eval::PowerShellAlias),
    (&["sh", "zsh", "ksh", "fish", "csh"], &super::shells::POSIX_SHELL),
    (&["shopt", "setopt", "unsetopt", "emulate"], &super::shell_options::ShellOptions),
    (&["snow"], &super::sql_clients::Snow),
    (&["snowsql"], &super::sql_clients::SnowSql),
    (&["source"], &super::shells::Source),
    (&["split"], &super::split::Split { default_prefix: "x", first_counter: "aa" }),
    (&["strings"], &super::strings::Strings),
    (&["tar"], &super::tar::Tar),
    (&["test"], &super::test::Test),
    (&["tr"], &super::tr::Tr),
    (&["trap"], &super::eval::Trap),
    (&["unzip", "zipinfo"], &super::archive_readers::Unzip),
    (&["xargs"], &super::xargs::Xargs),
    (&["xz", "unxz"], &super::compress::Compressor { suffix: ".xz" }),
    (&["yarn"], &super::package_runners::Yarn),
    (&["yq", "tomlq", "xq"], &super::yq::Yq),
    (&["zcat", "gzcat", "zstdcat", "lz4cat"], &super::compress::Decompressor),
    (&["zgrep"], &super::archive_readers::Zgrep),
    (&["zmodload", "autoload", "sched", "zstyle", "zregexparse", "fc"], &super::eval::ZshCodeBuiltin),
    (&["zip"], &super::zip::Zip),
    (&["zstd", "unzstd"], &super::compress::Compressor { suffix: ".zst" }),
];

/// The analyzer of a program that its spec describes completely.
struct DefaultAnalyzer;

impl CommandAnalyzer for DefaultAnalyzer {}

#[derive(Default)]
struct Registry {
    by_spec_id: Vec<Option<&'static dyn CommandAnalyzer>>,
    /// For programs without a spec.
    by_program: HashMap<&'static str, &'static dyn CommandAnalyzer>,
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    for &(programs, analyzer) in ANALYZERS {
        for &program in programs {
            match find_spec(program) {
                Some(spec) => {
                    registry.by_spec_id.resize(registry.by_spec_id.len().max(spec.id + 1), None);
                    registry.by_spec_id[spec.id] = Some(analyzer);
                }
                None => _ = registry.by_program.insert(program, analyzer),
            }
        }
    }
    registry
});

pub fn find_analyzer(command: &ParsedCommand) -> &'static dyn CommandAnalyzer {
    let analyzer = match command.spec.is_unknown() {
        true => command.program.as_deref().and_then(|program| REGISTRY.by_program.get(program).copied()),
        false => REGISTRY.by_spec_id.get(command.spec.id).copied().flatten(),
    };
    analyzer.unwrap_or(&DefaultAnalyzer)
}

#[cfg(test)]
mod tests {
    use super::ANALYZERS;
    use crate::policy::specs::{ArgumentRole, Attribute, find_spec, list_specs};

    fn list_registered_programs() -> Vec<&'static str> {
        ANALYZERS.iter().flat_map(|(programs, _)| programs.iter().copied()).collect()
    }

    #[test]
    fn registers_each_program_once_by_canonical_name() {
        let programs = list_registered_programs();
        for (index, program) in programs.iter().enumerate() {
            assert!(!programs[..index].contains(program), "{program} is registered twice");
            assert!(find_spec(program).is_none_or(|spec| spec.name == *program), "{program} is an alias");
        }
    }

    /// Without an analyzer, these roles and attributes would have no effect, so rules would miss what they denote.
    #[test]
    fn registers_analyzer_for_each_spec_that_requires_one() {
        use ArgumentRole::*;
        let analyzer_roles =
            [Script, Setting, Revision, WritePathspec, GitFormat, LineRange, MakeTarget, Sql, Database];
        let programs = list_registered_programs();
        for (name, spec) in list_specs() {
            let mut roles = spec.roles().iter().chain(spec.options.iter().flat_map(|option| &option.value_roles));
            let requires_analyzer = roles.any(|role| analyzer_roles.contains(role))
                || spec.attributes.contains_any(&[Attribute::SqlClient, Attribute::OperatorOperands]);
            let program = name.split(' ').next().unwrap();
            assert!(!requires_analyzer || programs.contains(&program), "{name} has no analyzer");
        }
    }
}
