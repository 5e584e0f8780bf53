//! Differential test of the object parser against `serde_json`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::object::{Object, parse_nested_objects};
use super::value::to_json;

const FRAGMENTS: &[&str] = &[
    r#""a":{"#,
    r#""b":"#,
    "}",
    "}",
    ",",
    r#""x":1"#,
    r#""x":"plain""#,
    r#""\u0061":{}"#,
    r#""y":[{"a":null}]"#,
    " ",
    "\u{c}",
    r#""s":"é\n\\\"\ud800 and then more than thirty-two bytes\\""#,
    r#""s":"\q""#,
    r#""s":"\u12""#,
    "\"s\":\"\t\"",
    r#""n":01"#,
    "\"",
];

proptest! {
    #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn accepts_and_parses_same_objects_as_serde_json(fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..6)) {
        let json = format!("{{{}}}", fragments.concat());
        let [outer, inner] = parse_nested_objects(&json, &["a"]);
        let expected = serde_json::from_str::<Object>(&json).ok();
        prop_assert_eq!(outer.is_some(), expected.is_some(), "{}", json);
        if let Some((outer, expected)) = outer.zip(expected) {
            prop_assert!(outer.with_some("a", inner.as_ref()).is_equivalent_to(&expected), "{} gave {}", json, to_json(&inner));
        }
    }
}
