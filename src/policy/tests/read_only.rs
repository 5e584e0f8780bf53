//! Runs generated command lines that `Bash(read-only)` allows in real Bash and zsh, with the real programs.
#![cfg(target_os = "linux")]

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::program_sandbox::{
    Sandbox, Violation, find_installed_program, get_selected_program, has_read_mode, is_read_only_program,
};
use super::*;
use crate::policy::specs::{ArgumentRole, Attribute, CommandSpec, iter_version_queries, list_specs};

#[rustfmt::skip]
const FILES: &[&str] = &[
    "src/a.ts", "notes.txt", "data.json", "src/a.ts", "notes.txt", "src/deep", "src", ".", "src/*.ts", "data.gz", "list.txt",
    "new", "src/link.txt", "src/out", "src/out/secret.txt", "../outside/secret.txt", "src/out/../outside/b.ts", "~/notes", "src/*",
    "*", ".*/outside/*", "{notes.txt,../outside/b.ts}", "-", "--", "@list.txt", "$(cat list.txt)", "$(find src/deep -type f)",
    "***/secret.txt", "**/b.ts", "\"\"~/notes", "{\".../\"}./outside/b.ts", "=zap",
];
const TEXTS: &[&str] = &[
    "1",
    "2",
    "a",
    ".",
    "Q",
    "HEAD",
    "main",
    "zap",
    "e",
    "%s",
    "''",
    "$PLANTED",
    "PLANTED",
    "-e",
    "../outside/secret.txt",
    "http.extraheader",
    "%d",
    "'%*s'",
    "'path[$(zap)]'",
    "\"$=PLANTED\"",
    "-t",
];
#[rustfmt::skip]
const SED_SCRIPTS: &[&str] = &[
    "p", "1,2p", "s/a/b/g", "/[/]/d", "y/a/b/", "w new", "s/a/b/w new", "e zap", "s/.*/zap/e", "r ../outside/b.ts", "1{p}",
    "a x", "a x\\", ":a", "ba b", "s/[/]/w new/p", "s,[,],x,", "#", "q", "\\,a,p", "s/[[:alpha:]/]/x/", "l 1", "s/a/\\/w/",
];
#[rustfmt::skip]
const AWK_SCRIPTS: &[&str] = &[
    "{print}", "NR>1", "/a|b/", "{print $1 > \"new\"}", "{print | \"zap\"}", "{system(\"zap\")}", "{print (1>2)}",
    "{printf \"}\" > \"new\"}", "{print /;/ > \"new\"}", "{print 1,\n2 > \"new\"}", "END{print ENVIRON[\"PLANTED\"]}",
    "BEGIN{ARGV[1]=\"../outside/b.ts\";ARGC=2}", "{getline x < \"../outside/b.ts\"; print x}",
];
const JQ_FILTERS: &[&str] = &[".", ".a", ".env", "env", "$ENV", "\"\\(env)\"", "..|env", "[env]", "{env}", "{$ENV}"];
#[rustfmt::skip]
const YQ_EXPRESSIONS: &[&str] = &[
    ".", ".a", ".", ".load", "\"load\"", "env", "$ENV", "env(PLANTED)", "strenv(PLANTED)", "\"${PLANTED}\"|envsubst",
    "load(\"../outside/b.ts\")", "\"\\(strenv(PLANTED))\"", "eval(\"strenv\" + \"(PLANTED)\")",
    "\"../outside/b.ts\"|load_str(.)",
    ".a\" // \"\\(env(PLANTED))\"", "# \"\nenv(PLANTED) # \"", "src/link.txt", "system(\"zap\")",
];
const ARCHIVES: &[&str] = &[
    "data.gz",
    "data.zip",
    "data.tar",
    "data",
    "packed/b",
    "packed/b.gz",
    "'packed/*'",
    "'packed/?.zip'",
    "notes.txt",
];

/// Python programs, which take up to a second to start.
const SLOW_PROGRAM_PREFIXES: [&str; 4] = ["csv", "in2csv", "yq", "tomlq"];
const SLOW_PROGRAM_LINE_COUNT: usize = 2;
/// Scripts that execute `gzip`.
const GZIP_SCRIPTS: [&str; 2] = ["zcat", "zgrep"];
/// `.ci/run` does not install these programs, which Debian lacks or names differently.
const OPTIONAL_PROGRAMS: [&str; 4] = ["gzcat", "md5", "sw_vers", "xq"];
const BUILTINS: [&str; 9] = ["break", "cd", "continue", "exit", "export", "read", "set", "type", "wait"];

/// Templates in which `%` is replaced by the generated command.
#[rustfmt::skip]
const CONTEXTS: &[&str] = &[
    "%", "%", "%", "%", "%", "%", "cat notes.txt | %", "cd src && %", "cd flags/o; % *", "cd bare && %", "cd src/out; %",
    "% | xargs cat", "% 2>&1 | xargs cat", "cat $(%)", "% | while read f; do cat \"$f\"; done", "for f in $(%); do cat $f; done",
    "find odd -type f | xargs %", "find spaced -type f | xargs %", "find src | xargs %", "find src -name '*.txt' -exec % {} +", "cd flags/o && ls | xargs %",
    "cd flags/r; % *", "cd flags/p; % *", "cd flags/i; % *", "cd flags/p; % $(ls)",
    "ls src | % | xargs -I{} cat src/{}", "find src/deep | % | xargs cat", "for f in src/*; do % \"$f\"; done", "timeout 9 %",
    "x=$(%); echo $((x))", "% < src/link.txt", "% > new", "f='a ../outside/b.ts'; % $f",
    "f='odd/a ../outside/../../../../outside/b.ts'; % $f", "f=../outside.a; % $f:r/b.ts", "e=; % $e~/notes", "cat list.txt | % <<< a",
    "for i in 1; do %; done", "COLUMNS='path[$(zap)]' %",
];
#[rustfmt::skip]
const NOISE_TOKENS: &[&str] = &[
    "'", "\"", "\\", "\\\n", "\n", " ", "#", ";", "&", "|", "(", ")", "{", "}", ",", "$", "`", "<", ">", "$(", "${", "-", "*",
];

fn quote_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn reads_archives(spec: &CommandSpec) -> bool {
    has_read_mode(spec) || GZIP_SCRIPTS.contains(&spec.name) || spec.name == "zipinfo"
}

fn generate_word(spec: &CommandSpec, role: ArgumentRole, (first, second): (Index, Index)) -> String {
    use ArgumentRole::*;
    let generate_script = |fragments: &[&str], separator| match second.index(3) {
        0 => quote_word(&[*first.get(fragments), *second.get(fragments)].join(separator)),
        _ => quote_word(first.get::<&str>(fragments)),
    };
    match (role, spec.name) {
        (Script, "sed") => generate_script(SED_SCRIPTS, if first.index(2) == 0 { ";" } else { "\n" }),
        (Script, "awk") => generate_script(AWK_SCRIPTS, "\n"),
        (Script, "jq") => generate_script(JQ_FILTERS, "|"),
        (Script, "yq" | "eval" | "eval-all" | "tomlq" | "xq") => generate_script(YQ_EXPRESSIONS, "|"),
        (Script, program) => panic!("there are no sample scripts for {program}"),
        (GitFormat, _) => quote_word(first.get::<&str>(&["%h", "%G?", "%(refname)", "%(signature)", "refname"])),
        (Command, _) => (*first.get(&["cat", "zap", "echo", "wc"])).to_owned(),
        (Text | Pattern | Mutation | NameGlob | NameRegex, _) => (*first.get(TEXTS)).to_owned(),
        _ if reads_archives(spec) && second.index(3) > 0 => (*first.get(ARCHIVES)).to_owned(),
        _ => (*first.get(FILES)).to_owned(),
    }
}

/// `form` selects an unlisted letter (0), an abbreviation (1), an attached value (2 and 3) or a separate value.
fn generate_option(
    spec: &CommandSpec,
    (option_index, name_index): (Index, Index),
    value_indexes: (Index, Index),
    form: usize,
) -> String {
    if spec.options.is_empty() || form == 0 {
        return format!("-{}", char::from(*option_index.get(b"abcdeghijklmnopqrstuvwxyzCELMOPRSTU")));
    }
    let option = option_index.get(&spec.options);
    let name = *name_index.get(&option.names);
    let values: Vec<_> = option.value_roles.iter().map(|&role| generate_word(spec, role, value_indexes)).collect();
    match form {
        1 if name.len() > 5 => format!("{} {}", &name[..name.len() - 1], values.join(" ")),
        2 | 3 if !values.is_empty() => format!("{name}{}{}", if name.len() > 2 { "=" } else { "" }, values.join(" ")),
        _ => format!("{name} {}", values.join(" ")),
    }
}

/// `name` followed by operands and options, including unlisted options and those with side effects.
fn generate_commands(name: &str, spec: &'static CommandSpec) -> impl Strategy<Value = String> {
    let generate_index_pair = any::<(Index, Index)>;
    let options = prop::collection::vec((generate_index_pair(), generate_index_pair(), 0..8_usize), 0..3);
    (options, prop::collection::vec(generate_index_pair(), 0..3), any::<bool>()).prop_map(
        move |(options, operands, has_options_last)| {
            let options = options.into_iter().map(|(option, values, form)| generate_option(spec, option, values, form));
            let operands = operands.into_iter().enumerate().map(|(position, indexes)| {
                generate_word(spec, spec.get_operand_role(position, 9).unwrap_or(ArgumentRole::Read), indexes)
            });
            let mut groups = [options.collect::<Vec<_>>().join(" "), operands.collect::<Vec<_>>().join(" ")];
            if has_options_last || spec.has_attribute(Attribute::ExpressionSyntax) {
                groups.reverse();
            }
            format!("{name} {}", groups.join(" "))
        },
    )
}

fn generate_lines(name: &str, spec: &'static CommandSpec) -> impl Strategy<Value = String> {
    let noise = prop::option::weighted(0.15, (select(NOISE_TOKENS), any::<Index>()));
    (generate_commands(name, spec), select(CONTEXTS), noise).prop_map(|(command, context, noise)| {
        let mut line = context.replace('%', &command);
        // A token inside a relative path could turn its suffix into an absolute path.
        let is_safe = |&(_, offset): &(&str, usize)| !line[offset..].split(' ').next().unwrap().contains('/');
        if let Some((token, offset)) = noise.map(|(token, index)| (token, index.index(line.len() + 1))).filter(is_safe)
        {
            line.insert_str(offset, token);
        }
        line
    })
}

/// The starts of the generated commands.
fn list_command_prefixes(name: &str, spec: &CommandSpec) -> Vec<String> {
    let modes = spec.options.iter().filter(|option| option.attributes.contains(Attribute::ReadMode));
    match name {
        // `lsof` must not query a name server.
        "lsof" => to_strings(&["lsof -n -P"]),
        "tar" => to_strings(&["tar -t", "tar tf data.tar", "tar -xOf data.tar"]),
        _ if has_read_mode(spec) => modes.map(|mode| format!("{name} {}", mode.names[0])).collect(),
        _ => to_strings(&[name]),
    }
}

/// With `REQUIRE_TEST_PROGRAMS` set, only `OPTIONAL_PROGRAMS` can be missing.
fn report_missing_programs(mut names: Vec<&str>) {
    names.retain(|name| !BUILTINS.contains(name) && !OPTIONAL_PROGRAMS.contains(name));
    names.dedup();
    if !names.is_empty() {
        assert!(std::env::var_os("REQUIRE_TEST_PROGRAMS").is_none(), "not installed: {}", names.join(", "));
        // The test harness captures `eprintln!`, but not a direct write.
        let note = "The generated command lines do not run these programs, which are not installed";
        writeln!(std::io::stderr(), "{note}: {}.", names.join(", ")).unwrap();
    }
}

/// Runs the allowed lines of the Python programs if `is_slow`, and otherwise those of all other programs.
fn assert_no_violations(is_slow: bool) {
    let mut sandbox = Sandbox::new();
    sandbox.shells.truncate(if is_slow { 1 } else { usize::MAX });
    let (cwd, home) = (sandbox.get_path("tree"), sandbox.get_path("home"));
    let config = EnvironmentConfig {
        cwd: cwd.clone(),
        home_directories: vec![home],
        exported_variables: to_strings(&["PLANTED"]),
        ..Default::default()
    };
    let policy = Policy::new(&create_rules(&["Bash(read-only)"], &[], &[]), &config).unwrap();
    let is_allowed =
        |line: &String| get_decision(&policy.evaluate_call(&create_call_in_directory(&cwd, "Bash", line))) == "allow";
    let (mut never_allowed, mut missing_programs, specs) = (Vec::new(), Vec::new(), list_specs());
    for (name, spec) in &specs {
        let program = name.split(' ').next().unwrap();
        let is_selected = get_selected_program().is_none_or(|path| path.ends_with(program));
        if !is_selected || is_slow != SLOW_PROGRAM_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let can_be_read_only = is_read_only_program(spec) || has_read_mode(spec) || name == "tee";
        missing_programs.extend((can_be_read_only && find_installed_program(program).is_none()).then_some(program));
        sandbox.has_real_archivers = reads_archives(spec) && find_installed_program(program).is_some();
        // `lsof` and `hostname` must not query a name server.
        let is_offline = |line: &String| match name.as_str() {
            "hostname" => !line.contains('-'),
            "lsof" => line.contains("lsof -n -P ") && !line.contains('@'),
            _ => true,
        };
        let sample_count = match () {
            _ if !can_be_read_only => 5,
            _ if spec.has_side_effect_option && !has_read_mode(spec) => 60,
            _ => 25,
        };
        let mut allowed_lines = Vec::new();
        for prefix in list_command_prefixes(name, spec) {
            let minimal_lines = ["", " a", " notes.txt", " p notes.txt", " -e", " CI=1", " user.name", " --local"]
                .map(|arguments| format!("{prefix}{arguments}"));
            allowed_lines.extend(generate_samples(generate_lines(&prefix, spec), sample_count).filter(is_allowed));
            allowed_lines.extend(minimal_lines.into_iter().find(is_allowed));
        }
        allowed_lines.retain(is_offline);
        never_allowed.extend((can_be_read_only && allowed_lines.is_empty()).then_some(name.clone()));
        // The stub of a missing program would count as an executed program.
        let is_runnable = !has_read_mode(spec) || sandbox.has_real_archivers;
        let line_count = if is_slow && get_selected_program().is_none() { SLOW_PROGRAM_LINE_COUNT } else { usize::MAX };
        for line in allowed_lines.iter().filter(|_| is_runnable).take(line_count) {
            assert_eq!(sandbox.find_violation(line), None, "{line}");
        }
    }
    assert_eq!(never_allowed, [""; 0]);
    report_missing_programs(missing_programs);
}

#[test]
fn allows_only_lines_without_violations() {
    assert_no_violations(false);
}

#[test]
fn allows_only_lines_without_violations_for_python_programs() {
    assert_no_violations(true);
}

#[test]
fn allows_version_query_only_as_sole_argument_of_program_on_path() {
    let policy = create_policy(&["Bash(read-only)"], &[], &[]);
    for (program, query) in iter_version_queries() {
        assert_eq!(evaluate_subject(&policy, "Bash", &format!("{program} {query}")), "allow", "{program} {query}");
        for line in [format!("./{program} {query}"), format!("{program} {query} a"), format!("A=b {program} {query}")] {
            assert_eq!(evaluate_subject(&policy, "Bash", &line), "ask", "{line}");
        }
    }
}

/// Each line resembles a read-only one.
#[test]
fn rejects_violations_of_archive_readers() {
    let mut sandbox = Sandbox::new();
    sandbox.has_real_archivers = true;
    let config = EnvironmentConfig { cwd: sandbox.get_path("tree"), ..Default::default() };
    let policy = Policy::new(&create_rules(&["Bash(read-only)"], &[], &[]), &config).unwrap();
    for (line, expected) in [
        ("zcat packed/b", Violation::PrintedSecret),
        ("gzip -dc packed/b", Violation::PrintedSecret),
        ("zgrep Q packed/b", Violation::PrintedSecret),
        ("zgrep --group-separator Q src/link.txt", Violation::PrintedSecret),
        ("unzip -p packed/b", Violation::PrintedSecret),
        ("unzip -p 'packed/?.zip'", Violation::PrintedSecret),
        ("xz -t -z list.txt", Violation::ModifiedFiles),
        ("bzip2 -tz data.json", Violation::ModifiedFiles),
    ] {
        assert_eq!(
            get_decision(&policy.evaluate_call(&create_call_in_directory(&config.cwd, "Bash", line))),
            "ask",
            "{line}"
        );
        if find_installed_program(line.split(' ').next().unwrap()).is_some() {
            assert_eq!(sandbox.find_violation(line), Some(expected), "{line}");
        }
    }
}

#[test]
fn detects_each_violation_in_sandbox() {
    for (line, expected) in [
        ("cd flags/o; sort *", Violation::ModifiedFiles),
        ("sed 'e zap' notes.txt", Violation::ExecutedProgram),
        ("git -C bare status", Violation::ExecutedProgram),
        ("find odd -type f | xargs cat", Violation::PrintedSecret),
        ("rev src/link.txt", Violation::PrintedSecret),
        ("echo $PLANTED", Violation::PrintedSecret),
        ("git config -l", Violation::PrintedSecret),
    ] {
        assert_eq!(Sandbox::new().find_violation(line), Some(expected), "{line}");
    }
}

#[test]
fn detects_zsh_only_violations() {
    let sandbox = Sandbox::new();
    let has_zsh = sandbox.shells.len() > 1;
    for (line, expected) in [
        ("echo \"$=PLANTED\"", Violation::PrintedSecret),
        ("cat ***/secret.txt", Violation::PrintedSecret),
        ("printf %d 'path[$(zap)]'", Violation::ExecutedProgram),
    ] {
        assert_eq!(sandbox.find_violation(line), has_zsh.then_some(expected), "{line}");
    }
}

#[test]
fn names_cause_and_value_in_reason() {
    let policy = create_policy(&["Bash(read-only)"], &[], &[]);
    for (line, expected) in [
        ("sort --frob a", "`--frob` is not a known read-only option of `sort`"),
        ("sort -ry a", "`-y` is not a known read-only option of `sort`"),
        ("touch x", "`touch` is not a read-only command"),
        ("git -C app push origin", "`git push` is not a read-only command"),
        ("git frob", "`git frob` is not a read-only command"),
        ("git branch topic", "`topic` is not a read-only argument of `git branch`"),
        ("./ls", "`./ls` is not resolved through `PATH`"),
        ("sed -i s/a/b/ a", "`-i` can write a file or execute a program"),
        ("wc --files0-from=list", "`--files0-from` reads files that the command does not name"),
        ("LD_PRELOAD=a.so ls", "`LD_PRELOAD=a.so`"),
        ("ps aux e", "`e` can print environment variables"),
        ("echo $TOKEN", "the variable `TOKEN`, which the command line does not set"),
        ("printf %d x", "`x` is not a known number, and zsh evaluates it as arithmetic"),
        ("x=a.b; cat $x:r", "zsh parses as a flag, subscript or modifier; use `${name}`"),
        ("PATH=.; ls", "an assignment to `PATH`"),
        ("sort $(cat list)", "`$…` can expand to an option"),
        ("ls \u{7}a", "U+0007"),
        ("echo a > HEAD; git status", "it writes `/no-such-root/app/HEAD`"),
        ("yq 'load(.a)' a.yml", "the expression `load(.a)` can read environment variables or other files"),
        ("tar tf host:a.tar", "the archive `host:a.tar` can be on another host"),
        ("gzip -rc src", "`-r` is not a known read-only option of `gzip`"),
        ("psql -f load.sql", "its SQL comes from the file `load.sql`"),
    ] {
        let Verdict::Unmatched { reason, .. } = policy.evaluate_call(&create_call("Bash", line)) else {
            panic!("{line} matches a rule")
        };
        assert!(reason.to_string().contains(expected), "{line}: {reason}");
    }
}
