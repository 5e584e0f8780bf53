use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::decoder::{DecodedFrame, Decoder};
use super::frame::FrameKind;
use crate::json::string::LongString;

fn create_seeded_config() -> ProptestConfig {
    ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Returns the events and the frame kinds that `decoder` produces from `chunks`.
fn decode_chunks<'a>(mut decoder: Decoder, chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Value>, Vec<FrameKind>) {
    let mut kinds = Vec::new();
    // An empty chunk signals EOF.
    for chunk in chunks.into_iter().filter(|chunk| !chunk.is_empty()).chain([&[][..]]) {
        decoder.push(chunk, |decoded, _| {
            match decoded {
                DecodedFrame::Line(kind, _) => kinds.push(kind),
                DecodedFrame::Request(_) => kinds.push(FrameKind::ControlRequest),
                DecodedFrame::Malformed(_) => {}
            }
            true
        });
    }
    let (text, long_strings) = decoder.take_events().into_parts();
    assert!(text.is_ascii());
    (unpack_batch(serde_json::from_slice(&text).unwrap(), long_strings), kinds)
}

/// Rebuilds the events of a batch, as `js/core/batch.ts` does.
fn unpack_batch(items: Vec<Value>, long_strings: Vec<LongString>) -> Vec<Value> {
    fn instantiate_template(template: &Value, values: &[Value]) -> Value {
        match template {
            Value::Number(ordinal) => values[ordinal.as_u64().unwrap() as usize].clone(),
            Value::Array(items) => items.iter().map(|item| instantiate_template(item, values)).collect(),
            Value::Object(generate_members) => {
                generate_members.iter().map(|(key, value)| (key.clone(), instantiate_template(value, values))).collect()
            }
            constant => constant.clone(),
        }
    }

    let mut long_strings = long_strings.into_iter().map(|string| match string {
        LongString::Ascii(text) => String::from_utf8(text).unwrap(),
        LongString::Utf16(units) => String::from_utf16(&units).unwrap(),
    });
    let mut items = items.into_iter().map(|item| if item.is_null() { json!(long_strings.next()) } else { item });
    let (mut slots, mut events) = (std::collections::HashMap::new(), Vec::new());
    while let Some(item) = items.next() {
        match item {
            Value::Array(definition) => drop(slots.insert(definition[0].to_string(), definition)),
            Value::Number(slot) => {
                let definition: &Vec<Value> = &slots[&slot.to_string()];
                let values: Vec<_> = items.by_ref().take(definition[1].as_u64().unwrap() as usize).collect();
                events.push(instantiate_template(&definition[2], &values));
            }
            event => events.push(event),
        }
    }
    events
}

fn generate_object() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        "[a\"\\\\:é😀\n\u{2028}]{0,12}".prop_map(Value::from),
        ("[a\"é😀\n]{1,3}", 300..700_usize).prop_map(|(chunk, count)| json!(chunk.repeat(count))),
        Just(json!("result")),
    ];
    let generate_members = |value| {
        prop::collection::btree_map("type|a|é", value, 0..3).prop_map(|generate_members| json!(generate_members))
    };
    let value = scalar.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), generate_members(inner)]
    });
    generate_members(value.boxed())
}

fn generate_near_json_line() -> impl Strategy<Value = String> {
    let tokens = [
        "\"a\"",
        "\"type\"",
        "\"user\"",
        "\"\\u00\"",
        "\"\\",
        "\"",
        ":",
        ",",
        "{",
        "}",
        "[",
        "]",
        "1",
        "0",
        "-",
        ".",
        "e",
        " ",
        "\t",
        "\x01",
        "true",
    ];
    let chunks = prop::collection::vec(prop::sample::select(tokens.to_vec()), 1..5);
    chunks.prop_map(|chunks| format!("{{\"type\":{}}}", chunks.concat()))
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn round_trips_every_object(objects in prop::collection::vec(generate_object(), 0..20)) {
        let text: String = objects.iter().map(|object| format!("{object}\n")).collect();
        let (events, kinds) = decode_chunks(Decoder::default(), [text.as_bytes()]);
        let expected = objects.iter().map(|object| if object["type"] == "result" { FrameKind::Result } else { FrameKind::Other });
        prop_assert_eq!(kinds, expected.collect::<Vec<_>>());
        prop_assert_eq!(events, objects);
    }

    #[test]
    fn accepts_line_only_if_valid_json(lines in prop::collection::vec(generate_near_json_line(), 50)) {
        let (events, _) = decode_chunks(Decoder::default(), [lines.join("\n").as_bytes()]);
        prop_assert_eq!(events.len(), lines.len());
        for (line, event) in lines.iter().zip(events) {
            match serde_json::from_str::<Value>(line) {
                Ok(expected) => prop_assert_eq!(event, expected),
                Err(_) => prop_assert_eq!(&event["raw"], line),
            }
        }
    }

    #[test]
    fn decodes_long_string_like_serde_json(
        chunks in prop::collection::vec(r#"[a-zé]{1,40}|\\["\\/bfnrt]|\\u[0-9a-cA-C]{4}|\\ud83d\\ude00"#, 0..80),
        invalid_fragment in prop::option::weighted(0.3, r#"\\u12g4|\\u12|\\x|\t|""#),
        split_index in any::<prop::sample::Index>(),
    ) {
        let (before, after) = chunks.split_at(split_index.index(chunks.len() + 1));
        let line = format!("{{\"a\":\"{}{}~{}\"}}", before.concat(), invalid_fragment.unwrap_or_default(), after.concat());
        let (events, _) = decode_chunks(Decoder::default(), [line.as_bytes()]);
        match serde_json::from_str::<Value>(&line) {
            Ok(expected) => prop_assert_eq!(&events[0], &expected),
            Err(_) => prop_assert_eq!(&events[0]["raw"], &line),
        }
    }

    #[test]
    fn decodes_same_events_for_any_chunking(
        lines in prop::collection::vec((prop_oneof![generate_object().prop_map(|object| object.to_string()), generate_near_json_line()], "\r?\n{1,2}"), 0..12),
        sizes in prop::collection::vec(1..40_usize, 1..8),
        limit in prop_oneof![Just(40), Just(1500), Just(1 << 20)],
    ) {
        let text: String = lines.into_iter().map(|(line, end)| line + &end).collect();
        let mut rest = text.trim_end().as_bytes();
        let expected = decode_chunks(Decoder::with_line_limit(limit), [rest]);
        let chunks = sizes.iter().cycle().map_while(|size| {
            let size = rest.len().min(*size);
            rest.split_off(..size).filter(|chunk| !chunk.is_empty())
        });
        prop_assert_eq!(decode_chunks(Decoder::with_line_limit(limit), chunks), expected);
    }
}

#[test]
fn recognizes_control_frame_in_any_formatting() {
    let lines = [
        r#"{"request_id":"1","type":"control_request"}"#,
        r#" { "type" : "control_request" } "#,
        r#"{"\u0074ype":"control\u005frequest"}"#,
        r#"{"type":"assistant","type":"control_request"}"#,
    ];
    let (events, kinds) = decode_chunks(Decoder::default(), [lines.join("\n").as_bytes()]);
    assert_eq!((events, kinds), (vec![], vec![FrameKind::ControlRequest; 4]));
}

#[test]
fn ignores_nested_type_member() {
    let line = r#"{"a":{"type":"control_request"},"b":"\"type\":\"control_request\""}"#;
    assert_eq!(decode_chunks(Decoder::default(), [line.as_bytes()]).1, [FrameKind::Other]);
}

#[test]
fn decodes_events_when_shapes_exceed_cache_slots() {
    let long_string = "x".repeat(90_000);
    let get_value = |index: usize| if index % 7 == 6 { long_string.as_str() } else { "" };
    let objects: Vec<_> = (0..600).map(|index| json!({ format!("key{}", index % 300): get_value(index) })).collect();
    let text: String = objects.iter().map(|object| format!("{object}\n")).collect();
    assert_eq!(decode_chunks(Decoder::default(), [text.as_bytes()]).0, objects);
}
