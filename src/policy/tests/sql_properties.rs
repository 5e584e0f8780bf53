//! Property tests: a write is detected at any position in a batch, and a quoted or commented write is ignored.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

#[rustfmt::skip]
const READS: &[&str] = &[
    "select 1", "select '--', '/*'", "select 'a''b'", "select 'a\\\\'", "select $$'$$", "select \"a'b\" from t",
    "select '$$', '\"'", "show tables", "desc table t", "(select 1) union (select 2)",
    "with a as (select 1) select * from a", "explain select 1", "list '@s'",
];

#[rustfmt::skip]
const WRITES: &[&str] = &[
    "drop table t", "delete from t", "update t set a = ';'", "insert into t values ('--')", "truncate table t",
    "create or replace table t (a int)", "merge into t using u on a = b when matched then delete",
    "grant role a to user b", "call p()", "alter table t rename to u", "select 1 into t",
];

const SEPARATORS: &[&str] = &[" ", "\n", "\r\n", "\t", "/**/", " /* ' */ ", " /* ; -- */ ", " -- ' \"\n", " -- /*\r\n"];
const TERMINATORS: &[&str] = &[";", ";;", "->>"];

/// Templates in which at least one dialect can parse `%` as a statement.
#[rustfmt::skip]
const EMBEDDING_TEMPLATES: &[&str] = &[
    "%", "(%)", "explain analyze %", "with a as (%) select 1", "with a as (select 1) %",
    "with a as (select 1), b as not materialized (%) select 1", "select * from (with a as (%) select 1)",
    "select 'a\\'; %; --'", "select 'a\\''; %; --'", "select 1 // '\n; %; --'", "select 1 // 2; %",
    "select 1 --\r; %", "select $q$'$q$; %; --'", "select 1 /* /* */ ' */; %; --'", "select e'\\'', '\\'; %; --'",
    "select e'a'\n'\\'', '\\'; %; --'", "execute immediate $$%$$", "begin %; end", "select 1\n%",
];

/// Selects one of `statements`, randomizes its case, and replaces each space with whitespace or a comment.
fn generate_formatted_statement(statements: &'static [&'static str]) -> impl Strategy<Value = String> {
    (select(statements), select(SEPARATORS), any::<bool>()).prop_map(|(statement, separator, is_uppercase)| {
        let statement = if is_uppercase { statement.to_uppercase() } else { statement.to_owned() };
        format!("{separator}{}{separator}", statement.replace(' ', separator))
    })
}

fn generate_reads() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec(generate_formatted_statement(READS), 0..4)
}

#[test]
fn detects_write_at_any_batch_position() {
    let policy = create_policy(&["SQL(read-only)"], &[], &[]);
    let batches = (
        generate_reads(),
        generate_formatted_statement(WRITES),
        select(EMBEDDING_TEMPLATES),
        generate_reads(),
        select(TERMINATORS),
    );
    for (before, write, template, after, terminator) in generate_samples(batches, 10_000) {
        let text = [before, vec![template.replace('%', &write)], after].concat().join(terminator);
        assert_eq!(evaluate_subject(&policy, "SQL", &text), "ask", "{text:?}");
        assert!(changes_data(&policy, &create_call("SQL", &text)), "{text:?}");
    }
}

#[test]
fn never_allows_batch_with_denied_statement() {
    let policy = create_policy(&["SQL"], &[], &["SQL(DELETE FROM:*)"]);
    let batches = (
        generate_reads(),
        generate_formatted_statement(&["delete from t"]),
        select(EMBEDDING_TEMPLATES),
        generate_reads(),
        select(TERMINATORS),
    );
    // Without a preceding terminator, the write is a syntax error and not a statement.
    for (before, write, template, after, terminator) in
        generate_samples(batches, 5000).filter(|batch| batch.2 != "select 1\n%")
    {
        let text = [before, vec![template.replace('%', &write)], after].concat().join(terminator);
        assert_ne!(evaluate_subject(&policy, "SQL", &text), "allow", "{text:?}");
    }
}

#[test]
fn ignores_write_in_quotes_or_comments() {
    let policy = create_policy(&["SQL(read-only)"], &[], &["SQL(DROP:*)"]);
    for (mut statements, write, terminator) in
        generate_samples((generate_reads(), select(WRITES), select(TERMINATORS)), 2000)
    {
        let escaped_write = write.replace('\'', "''");
        statements.push(format!("select '{escaped_write}', $$; {write}$$ as \"{write}\" /* ; {write} */ -- ; {write}"));
        let text = statements.join(terminator);
        assert_eq!(evaluate_subject(&policy, "SQL", &text), "allow", "{text:?}");
    }
}
