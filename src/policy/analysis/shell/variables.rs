//! Classifies the variables that a script reads and assigns.

use super::field::Field;

/// Variables that identify the user or the host, and never hold a secret.
pub const PUBLIC_VARIABLES: [&str; 6] = ["USER", "LOGNAME", "SHELL", "HOSTNAME", "OSTYPE", "REPLY"];
pub const NUMERIC_VARIABLES: [&str; 9] =
    ["RANDOM", "SECONDS", "LINENO", "UID", "EUID", "PPID", "BASHPID", "EPOCHSECONDS", "PIPESTATUS"];

/// Variables that the shell assigns without a command that names them, as `read` and `[[ a =~ b ]]` do.
pub const VOLATILE_VARIABLES: [&str; 9] =
    ["REPLY", "reply", "MATCH", "MBEGIN", "MEND", "match", "mbegin", "mend", "status"];
/// zsh evaluates a value that is assigned to one of these as arithmetic.
const INTEGER_VARIABLES: [&str; 2] = ["COLUMNS", "LINES"];

/// Variables that affect a program's output, but not the code that it loads or executes.
#[rustfmt::skip]
const SIDE_EFFECT_FREE_VARIABLES: [&str; 49] = [
    "CI", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLORTERM", "TERM", "COLUMNS", "LINES", "LANG",
    "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME", "TZ", "DEBUG", "VERBOSE",
    "LOG_LEVEL", "NODE_ENV", "NODE_NO_WARNINGS", "RUST_BACKTRACE", "RUST_LOG", "CARGO_TERM_COLOR", "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8", "GIT_OPTIONAL_LOCKS", "GIT_TERMINAL_PROMPT",
    "DBT_USE_COLORS", "DBT_LOG_LEVEL", "DO_NOT_TRACK", "DEBIAN_FRONTEND", "PYTHONIOENCODING", "CGO_ENABLED", "GOOS", "GOARCH",
    "GOMAXPROCS", "GOMEMLIMIT", "GOGC", "GOTRACEBACK", "CARGO_INCREMENTAL", "CARGO_BUILD_JOBS", "RUST_TEST_THREADS",
    "PYTHONFAULTHANDLER", "OMP_NUM_THREADS",
];
const PAGER_VARIABLES: [&str; 3] = ["PAGER", "GIT_PAGER", "GH_PAGER"];

/// Variables that Bash or Zsh reads even if they are not exported.
#[rustfmt::skip]
const SHELL_VARIABLES: [&str; 51] = [
    "HOME", "PATH", "IFS", "PWD", "OLDPWD", "CDPATH", "ENV", "GLOBIGNORE", "GLOBSORT", "EXECIGNORE", "FIGNORE", "SHELLOPTS",
    "POSIXLY_CORRECT", "PS0", "PS1", "PS2", "PS3", "PS4", "PROMPT_COMMAND", "OPTIND", "OPTARG", "TMPDIR", "TMOUT",
    "TIMEFORMAT", "FUNCNEST", "MAIL", "MAILPATH", "MAILCHECK", "SRANDOM", "SHLVL", "DIRSTACK", "GROUPS",
    "FUNCNAME", "EPOCHREALTIME", "TEXTDOMAIN", "TEXTDOMAINDIR", "LANG", "NULLCMD", "READNULLCMD", "FPATH", "ZDOTDIR", "path",
    "cdpath", "fpath", "module_path", "commands", "functions", "aliases", "options", "argv", "_",
];
/// The other special parameters of zsh and of the modules that it loads on demand.
#[rustfmt::skip]
const ZSH_VARIABLES: [&str; 62] = [
    "ARGC", "ARGV0", "COLUMNS", "LINES", "EGID", "GID", "USERNAME", "ERRNO", "KEYBOARD_HACK", "KEYTIMEOUT", "LISTMAX",
    "LOGCHECK", "MANPATH", "MODULE_PATH", "PROMPT4", "PSVAR", "SAVEHIST", "STTY", "TERMINFO", "TERMINFO_DIRS", "TIMEFMT",
    "TMPPREFIX", "TRY_BLOCK_ERROR", "TRY_BLOCK_INTERRUPT", "TTYIDLE", "WATCH", "ZLE_RPROMPT_INDENT", "REPORTTIME",
    "REPORTMEMORY", "DIRSTACKSIZE", "builtins", "dirstack", "fignore", "funcfiletrace", "funcsourcetrace", "funcstack",
    "functions_source", "functrace", "galiases", "histchars", "history", "historywords", "jobdirs", "jobstates", "jobtexts",
    "keymaps", "mailpath", "manpath", "modules", "nameddirs", "parameters", "patchars", "pipestatus", "psvar", "reswords",
    "saliases", "termcap", "terminfo", "userdirs", "usergroups", "watch", "widgets",
];
/// Prefixes of variables that the shell reads, or that the CLI can export to it.
const RESERVED_PREFIXES: [&str; 12] =
    ["BASH", "HIST", "COMP", "ZSH", "zsh_", "dis_", "LC_", "LD_", "DYLD_", "GIT_", "CORTEX", "SNOWFLAKE_"];

/// Splits `NAME=value` into its name and value.
pub fn split_assignment(assignment: &Field) -> Option<(&str, Field)> {
    let (name, _) = assignment.get_literal_prefix().split_once('=')?;
    Some((name, assignment.skip_bytes(name.len() + 1)))
}

/// Whether `assignment`, as a prefix of a command, cannot change the code that the command loads or executes.
pub fn is_side_effect_free(assignment: &Field) -> bool {
    let Some((name, value)) = assignment.text.split_once('=').filter(|_| assignment.is_literal()) else {
        return false;
    };
    // A locale, a time zone or a terminal type can be the path of a file to load.
    let may_be_path =
        value.contains("..") || value.starts_with(['/', ':', '.']) || (name != "TZ" && value.contains('/'));
    let is_expression = INTEGER_VARIABLES.contains(&name) && !value.bytes().all(|byte| byte.is_ascii_digit());
    // zsh expands a leading `=` or `~` to a path.
    (SIDE_EFFECT_FREE_VARIABLES.contains(&name) && !may_be_path && !is_expression && !value.starts_with(['=', '~']))
        || (name == "GIT_EDITOR" && value == "true")
        || (PAGER_VARIABLES.contains(&name) && matches!(value, "" | "cat"))
}

pub fn is_reserved_variable(name: &str) -> bool {
    SHELL_VARIABLES.contains(&name)
        || ZSH_VARIABLES.contains(&name)
        || NUMERIC_VARIABLES.contains(&name)
        || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
