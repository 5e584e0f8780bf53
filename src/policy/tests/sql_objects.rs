//! Scope rules: the cases shared with the JavaScript tests, and a denied object in every syntactic position.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct CaseFile {
    groups: Vec<CaseGroup>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CaseGroup {
    kind: String,
    allowed_tools: Vec<String>,
    ask_tools: Vec<String>,
    disallowed_tools: Vec<String>,
    #[serde(flatten)]
    statements_by_decision: BTreeMap<String, Vec<String>>,
}

fn load_groups() -> Vec<CaseGroup> {
    serde_json::from_str::<CaseFile>(include_str!("../../../__test__/fixtures/cases/sql-cases.json")).unwrap().groups
}

fn create_group_policy(group: &CaseGroup) -> Policy {
    fn as_strs(rules: &[String]) -> Vec<&str> {
        rules.iter().map(String::as_str).collect()
    }
    create_policy(&as_strs(&group.allowed_tools), &as_strs(&group.ask_tools), &as_strs(&group.disallowed_tools))
}

#[test]
fn returns_expected_decision_for_each_sql_case() {
    let mut failures = Vec::new();
    for group in load_groups() {
        let policy = create_group_policy(&group);
        for (expected, statements) in &group.statements_by_decision {
            for text in statements {
                let verdict = policy.evaluate_call(&create_call("SQL", text));
                let actual = get_decision(&verdict);
                if actual != expected && (expected != "not-allow" || actual == "allow") {
                    failures.push(format!("{}: {text:?} should be {expected}, got {verdict:?}", group.kind));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Statement templates. `%` is a table name, `@%` a stage name, `'%'` a name in a string literal, and `#` the name of
/// their schema. `^` is the name of a function, a model or a sequence, which is never wrapped in `IDENTIFIER(…)`.
#[rustfmt::skip]
const TEMPLATES: &[&str] = &[
    "select * from %", "select * from % t ( a , b )", "select * from ok.s.t , %", "select * from ok.s.t a , ( % )",
    "select * from ok.s.t a join % b on true", "select * from ok.s.t natural left outer join %",
    "select * from ok.s.t a join ok.s.u b using ( k ) , %", "select * from ok.s.t a join ok.s.u b on [ 1 , 2 ] = v , %",
    "select * from ok.s.t a asof join % b match_condition ( a.t > b.t )", "select * from ( ( ok.s.t cross join % ) )",
    "select * from ok.s.t at ( offset => 1 ) sample ( 1 ) , %", "select * from values ( 1 ) , ( 2 ) , %",
    "select * from ok.s.t , lateral ( select * from % )", "select * from ok.s.t , lateral flatten ( v ) f , %",
    "select * from ok.s.t pivot ( sum ( a ) for b in ( select b from % ) )", "select ( select 1 from % )",
    "select 1 from ok.s.t where exists ( select 1 from % )", "select 1 from ok.s.t order by ( select 1 from % )",
    "select 1 from ok.s.t group by a having a > any ( select a from % )", "select 1 union all select 1 from %",
    "select 1 from ok.s.t qualify a in ( select a from % )", "select { 'k' : [ ( select 1 from % ) ] }",
    "select extract ( year from ( select d from % ) )", "select abs ( select 1 from % )",
    "with a as ( select * from % ) select * from a", "with users as ( select 1 ) select * from %",
    "with recursive a as ( select 1 union all select 1 from a , % ) select 1", "explain select * from %",
    "select 1 ->> select * from $1 , %", "select 1 ; select * from %", "select * from table ( '%' )",
    "select * from table ( ok.s.f ( table ( % ) ) )", "select * from table ( ^ ( 1 ) )", "select ^ ( 1 )",
    "select ^ ! predict ( 1 )", "select ^ . nextval", "select * from table ( getnextval ( % ) )",
    "select * from semantic_view ( % metrics a.b )", "select * from error_table ( % )",
    "select * from dynamic_table_refresh_boundary ( % )", "select * from table ( validate ( % , job_id => '_last' ) )",
    "select * from ok.s.t at ( stream => '%' )", "select get_ddl ( 'table' , '%' )", "select get_ddl ( 'schema' , '#' )",
    "select system$clustering_depth ( '%' )", "select system$stream_has_data ( '%' )",
    "select * from table ( ok.information_schema.tag_references ( '%' , 'table' ) )",
    "select * from table ( ok.information_schema.policy_references ( ref_entity_name => '%' ) )",
    "select $1 from @%", "select * from directory ( @% )", "select build_scoped_file_url ( @% , 'a' )", "list @%",
    "describe table %", "desc view %", "show columns in %", "show tables in schema #", "show grants on table %",
    "insert into % values ( 1 )", "insert overwrite into % select 1", "insert into ok.s.t select * from %",
    "insert all into ok.s.t into % select 1", "insert first when a then into ok.s.t else into % select 1",
    "update % set a = 1", "update ok.s.t set a = 1 from ok.s.u , %", "update ok.s.t set a = ( select 1 from % )",
    "delete from %", "delete from ok.s.t using ok.s.u , %", "truncate %", "truncate table if exists %",
    "merge into % using ok.s.t on true when matched then delete",
    "merge into ok.s.t t using % s on true when matched then delete",
    "merge into ok.s.t using ok.s.u on true when matched then update set a = ( select 1 from % )",
    "copy into % from @ok.s.stg", "copy into ok.s.t from @%", "copy into @% from ok.s.t", "copy into @ok.s.stg from %",
    "copy into @ok.s.stg from ( select * from % )", "copy files into @ok.s.stg from @%",
    "create table % ( a int )", "create or replace transient table % as select 1", "create table ok.s.t clone %",
    "create table ok.s.t like %", "create table ok.s.t copy grants as select * from %",
    "create table ok.s.t ( a int references % ( a ) )", "create table ok.s.t from archive of % where true",
    "create view ok.s.v as select * from %", "create materialized view ok.s.v as ( select * from % )",
    "create dynamic table ok.s.t warehouse = w as select * from %", "create external table ok.s.t location = @%",
    "create stream ok.s.s on table %", "create schema ok.c clone #", "create task ok.s.k as delete from %",
    "alter table % add column c int", "alter table ok.s.t swap with %", "alter table ok.s.t rename to %",
    "alter view ok.s.v rename to %", "alter table ok.s.t add foreign key ( a ) references % ( a )",
    "drop table %", "drop view if exists %", "drop schema #", "undrop table %", "comment on table % is 'x'",
    "grant select on table % to role r", "revoke all on future tables in schema # from role r", "use schema #",
    "call ^ ( )", "execute task %", "put file:///tmp/x @%", "get @% file:///tmp", "remove @%",
    "set v = ( select 1 from % )",
];

const SEPARATORS: &[&str] = &[" ", "  ", "\n", "\r\n", "\t", " /**/ ", " /* , ' */ ", " -- from ( \"\n", " // where\n"];

/// The formatting choices for rendering a template.
#[derive(Debug)]
struct Formatting {
    separator: &'static str,
    has_separator_at_dots: bool,
    /// For each name part: 0 for lower case, 1 for upper case, 2 for quoted.
    part_styles: [u8; 3],
    /// 0 for no wrapper, 1 for `IDENTIFIER('…')`, 2 for `IDENTIFIER($$…$$)`.
    wrapper_style: u8,
    is_uppercase: bool,
}

impl Formatting {
    fn create_strategy() -> impl Strategy<Value = Self> {
        (select(SEPARATORS), any::<bool>(), [0..3u8, 0..3u8, 0..3u8], 0..3u8, any::<bool>()).prop_map(
            |(separator, has_separator_at_dots, part_styles, wrapper_style, is_uppercase)| Self {
                separator,
                has_separator_at_dots,
                part_styles,
                wrapper_style,
                is_uppercase,
            },
        )
    }

    fn render_template(&self, template: &str, name: [&str; 3]) -> String {
        let styled = name.iter().zip(self.part_styles).map(|(part, style)| match style {
            0 => part.to_lowercase(),
            1 => (*part).to_owned(),
            _ => format!("\"{part}\""),
        });
        let parts: Vec<_> = styled.collect();
        let dot = if self.has_separator_at_dots { format!("{0}.{0}", self.separator) } else { ".".to_owned() };
        let format_name = |parts: &[String]| match self.wrapper_style {
            0 => parts.join(&dot),
            1 => format!("identifier{0}({0}'{1}'{0})", self.separator, parts.join(".")),
            _ => format!("IDENTIFIER($${}$$)", parts.join(".")),
        };
        let words = template.split(' ').map(|word| match word {
            "%" => format_name(&parts),
            "#" => format_name(&parts[..2]),
            "^" => parts.join(&dot),
            "'%'" => format!("'{}'", parts.join(".")),
            "'#'" => format!("$${}$$", parts[..2].join(".")),
            "@%" if self.wrapper_style == 0 => format!("@{}/a/b.csv", parts.join(".")),
            "@%" => format!("'@{}'", parts.join(".")),
            _ if self.is_uppercase => word.to_uppercase(),
            _ => word.to_owned(),
        });
        words.collect::<Vec<_>>().join(self.separator)
    }
}

#[test]
fn denies_restricted_object_in_every_position() {
    let allow_scope_policy = create_policy(&["SQL(write on OK.*)"], &[], &[]);
    let deny_scope_policy = create_policy(&["SQL"], &[], &["SQL(any on PROD.PII.*)"]);
    let formattings: Vec<_> = generate_samples(Formatting::create_strategy(), 60).collect();
    let mut allowed_control_count = 0;
    for template in TEMPLATES {
        for formatting in &formattings {
            let text = formatting.render_template(template, ["PROD", "PII", "USERS"]);
            assert_eq!(evaluate_subject(&allow_scope_policy, "SQL", &text), "ask", "{text:?}");
            assert_eq!(evaluate_subject(&deny_scope_policy, "SQL", &text), "deny", "{text:?}");
        }
        // The same template is allowed with a name outside the denied scope, so the name causes the denial.
        let control = formattings[0].render_template(template, ["OK", "S", "USERS"]);
        assert_eq!(evaluate_subject(&deny_scope_policy, "SQL", &control), "allow", "{control:?}");
        allowed_control_count += usize::from(evaluate_subject(&allow_scope_policy, "SQL", &control) == "allow");
    }
    assert!(allowed_control_count > TEMPLATES.len() * 4 / 5, "only {allowed_control_count} controls were allowed");
}

/// An unqualified name is never recorded as a `Mention`, so this verifies that each position is scanned as an object.
#[test]
fn asks_about_partial_name_in_every_position() {
    let policies =
        [create_policy(&["SQL(write on OK.*)"], &[], &[]), create_policy(&["SQL"], &[], &["SQL(any on PROD.PII.*)"])];
    for template in TEMPLATES {
        let text = template.replace('%', "secrets").replace('#', "pii").replace('^', "pii.secrets");
        for policy in &policies {
            assert_eq!(evaluate_subject(policy, "SQL", &text), "ask", "{text:?}");
        }
    }
}

#[test]
fn evaluates_random_statement_fragments_without_panic() {
    let policy = create_policy(&["SQL(write on OK.*)"], &["SQL(DROP TABLE t:*)"], &["SQL(read-only on PROD.PII.*)"]);
    let groups = load_groups();
    let cases = groups.iter().flat_map(|group| group.statements_by_decision.values().flatten().map(String::as_str));
    let statements: Vec<Vec<_>> = TEMPLATES
        .iter()
        .copied()
        .chain(cases)
        .map(|text| text.split_inclusive([' ', '(', '.', '@']).collect())
        .collect();
    let fragments = prop::collection::vec((0..statements.len(), 0..12usize, 1..8usize), 0..4);
    for (first, length, fragments) in generate_samples((0..statements.len(), 1..12usize, fragments), 20_000) {
        let get_fragment =
            |(statement, start, length): (usize, usize, usize)| statements[statement].iter().skip(start).take(length);
        let text: String = [(first, 0, length)].into_iter().chain(fragments).flat_map(get_fragment).copied().collect();
        let call = create_call("SQL", &text);
        policy.evaluate_call(&call);
        describe_call(&policy, &call);
    }
}

#[test]
fn evaluates_deeply_nested_sql_on_small_stack() {
    let evaluate_statements = || {
        let policy = create_policy(&["SQL(write on OK.*)"], &[], &["SQL(any on PROD.PII.*)"]);
        for repeated_text in
            ["(", "[", "table(", "identifier(", "a.", "(select * from ", "create task k as ", "get_ddl("]
        {
            assert_eq!(
                evaluate_subject(&policy, "SQL", &format!("select * from {}", repeated_text.repeat(30_000))),
                "ask",
                "{repeated_text}"
            );
        }
    };
    std::thread::Builder::new().stack_size(256 * 1024).spawn(evaluate_statements).unwrap().join().unwrap();
}
