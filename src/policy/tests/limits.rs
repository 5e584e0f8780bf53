use super::*;
use crate::policy::base::limits::MAX_TEXT_BYTES;

fn create_restricted_policy() -> Policy {
    create_policy(&["Bash", "SQL(read-only)"], &[], &["Bash(rm:*)", "SQL(DROP:*)"])
}

fn nest_text(open: &str, body: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), body.to_owned(), close.repeat(depth)].concat()
}

#[test]
fn asks_about_text_over_one_mebibyte() {
    for (name, start) in [("Bash", "echo "), ("SQL", "select ")] {
        let longest = start.to_owned() + &"a".repeat(MAX_TEXT_BYTES - start.len());
        assert_eq!(evaluate_subject(&create_restricted_policy(), name, &longest), "allow");
        assert_eq!(evaluate_subject(&create_restricted_policy(), name, &(longest + "a")), "ask");
    }
}

#[test]
fn asks_about_nesting_over_64_levels() {
    for (name, open, body, close) in [
        ("Bash", "echo $(", "ls", ")"),
        ("Bash", "( ", "ls", " )"),
        ("Bash", "sudo ", "ls", ""),
        ("Bash", "eval ", "ls", ""),
        ("SQL", "(", "select 1", ")"),
    ] {
        let decisions = [64, 65, 20_000]
            .map(|depth| evaluate_subject(&create_restricted_policy(), name, &nest_text(open, body, close, depth)));
        assert_eq!(decisions, ["allow", "ask", "ask"], "{open}");
    }
}

#[test]
fn evaluates_deep_nesting_on_a_small_stack() {
    let assert_decisions = || {
        for unit in ["$(", "${a:-", "\"$(", "$((", "{ ", "if ", "<(", "cat <<E\n$(", "find -exec ", "with a as ("] {
            for name in ["Bash", "SQL"] {
                assert_eq!(evaluate_subject(&create_restricted_policy(), name, &unit.repeat(20_000)), "ask", "{unit}");
            }
        }
    };
    std::thread::Builder::new().stack_size(256 * 1024).spawn(assert_decisions).unwrap().join().unwrap();
}

#[test]
fn asks_about_exponential_expansion() {
    let policy = create_policy(&["Bash(read-only)"], &[], &[]);
    let build_doubling_line = |count| format!("a=xx;{}echo $a", "a=$a$a;".repeat(count));
    let build_brace_line = |pairs| format!("echo {}", "{a,b}".repeat(pairs));
    assert_eq!(
        [build_doubling_line(4), build_brace_line(4)].map(|line| evaluate_subject(&policy, "Bash", &line)),
        ["allow"; 2]
    );
    assert_eq!(
        [build_doubling_line(60), build_brace_line(60)].map(|line| evaluate_subject(&policy, "Bash", &line)),
        ["ask"; 2]
    );
}

#[test]
fn asks_about_line_over_60_000_commands() {
    assert_eq!(
        [59_000, 61_000].map(|count| evaluate_subject(&create_restricted_policy(), "Bash", &"a;".repeat(count))),
        ["allow", "ask"]
    );
}

#[test]
fn evaluates_one_mebibyte_of_typical_commands() {
    let policy = create_policy(&["Bash(git status)", "Bash(npm test:*)"], &["Bash(git push:*)"], &["Read(**/.env*)"]);
    let line = "git status && npm test -- \"a b\" 2>&1; ".repeat(26_000);
    assert_eq!(
        [line.clone(), line + "cat .env"].map(|line| evaluate_subject(&policy, "Bash", &line)),
        ["allow", "deny"]
    );
}

#[test]
fn finds_denied_path_among_thousands() {
    let policy = create_policy(&["Bash"], &[], &["Read(.env)"]);
    let command = (0..5000).fold("cat".to_owned(), |command, n| command + &format!(" src/{n}.ts"));
    assert_eq!(evaluate_subject(&policy, "Bash", &command), "allow");
    assert_eq!(evaluate_subject(&policy, "Bash", &(command + " .env")), "deny");
}

/// Repeated filler arguments push the significant argument beyond each internal limit.
#[test]
fn treats_input_beyond_each_limit_as_unknown() {
    let policy = create_policy(&["Bash"], &[], &["Bash(git push:*)", "Read(config/prod.key)"]);
    let read_only_policy = super::create_policy(&["Bash(read-only)", "Bash(tar:*)"], &[], &[]);
    for count in [0, 1, 3, 20, 70, 300] {
        let alias = format!("git {}-c alias.p=push p", "-c color.ui=never ".repeat(count));
        let cd = format!("for d in {}config; do (cd \"$d\" && cat prod.key); done", "src ".repeat(count));
        for line in [alias, cd] {
            assert_ne!(evaluate_subject(&policy, "Bash", &line), "allow", "{line}");
        }
        let read_loop =
            format!("f=a; for i in 1 2; do cat $f; {}read f <<< /etc/hosts; done", "command ".repeat(count));
        for line in [read_loop, format!("tar c{}If zap out.tar src", "v".repeat(count))] {
            assert_eq!(evaluate_subject(&read_only_policy, "Bash", &line), "ask", "{line}");
        }
    }
}
