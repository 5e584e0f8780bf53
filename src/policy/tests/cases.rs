//! Runs the case tables that the JavaScript tests also use.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct CaseTable {
    groups: Vec<CaseGroup>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CaseGroup {
    allowed_tools: Vec<String>,
    ask_tools: Vec<String>,
    disallowed_tools: Vec<String>,
    cases: Vec<(String, serde_json::Value, String)>,
}

#[derive(Deserialize)]
struct FileTree {
    files: Vec<String>,
    links: BTreeMap<String, String>,
}

const CASE_TABLES: [&str; 2] = [
    include_str!("../../../__test__/fixtures/cases/rule-cases.json"),
    include_str!("../../../__test__/fixtures/cases/shell-cases.json"),
];

/// Calls `check_case` with each case's policy, call and expected decision.
fn visit_cases(mut check_case: impl FnMut(&mut Policy, &Call, &str)) {
    let root = tempfile::tempdir().unwrap();
    let join_root = |name: &str| root.path().join(name).to_str().unwrap().to_owned();
    let tree: FileTree = serde_json::from_str(include_str!("../../../__test__/fixtures/cases/case-tree.json")).unwrap();
    for file in tree.files.iter().map(|name| join_root(name)) {
        let (directory, name) = file.rsplit_once('/').unwrap();
        fs::create_dir_all(directory).unwrap();
        (!name.is_empty()).then(|| fs::write(&file, "").unwrap());
    }
    tree.links.iter().for_each(|(link, target)| symlink(join_root(target), join_root(link)).unwrap());

    let cwd = join_root("tokenizer");
    for table in CASE_TABLES {
        let table = table.replace("{cwd}", &cwd).replace("{outside}", &join_root("outside"));
        for group in serde_json::from_str::<CaseTable>(&table).unwrap().groups {
            let rules =
                Rules { allowed: group.allowed_tools, ask: group.ask_tools, disallowed: group.disallowed_tools };
            let mut policy =
                Policy::with_environment(create_environment(&cwd, &[&join_root("home")], Platform::HOST), &rules)
                    .unwrap();
            for (tool, input, expected) in group.cases {
                let call = match input.as_str() {
                    Some(subject) => create_call_in_directory(cwd.as_ref(), &tool, subject),
                    None => Call::new(&tool, &Object::parse(&input.to_string()).unwrap(), cwd.as_ref()),
                };
                check_case(&mut policy, &call, &expected);
            }
        }
    }
}

#[test]
fn returns_expected_decision_for_every_case() {
    let mut failures = Vec::new();
    visit_cases(|policy, call, expected| {
        let verdict = policy.evaluate_call(call);
        let actual = get_decision(&verdict);
        if actual != expected && (expected != "not-allow" || actual == "allow") {
            failures.push(format!("{:?} expected {expected}, actual {verdict:?}", call.subject));
        }
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn allows_every_call_after_its_suggestion_is_granted() {
    let mut suggestion_count = 0;
    visit_cases(|policy, call, _| {
        let is_unmatched = matches!(policy.evaluate_call(call), crate::policy::Verdict::Unmatched { .. });
        let description = describe_call(policy, call);
        for rule in [description.suggested_rule, description.wider_rule].into_iter().flatten().filter(|_| is_unmatched)
        {
            suggestion_count += 1;
            let rules = super::to_strings(&crate::policy::split_grant_list(&rule));
            policy.add_grants(&rules, &Connection::Active(0), None).unwrap();
            assert_eq!(get_decision(&policy.evaluate_call(call)), "allow", "{rule} for {:?}", call.subject);
            assert!(policy.revoke_grant(&rule));
        }
    });
    assert!(suggestion_count > 30, "only {suggestion_count} suggestions");
}
