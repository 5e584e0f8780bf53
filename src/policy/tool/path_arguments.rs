//! Finds the paths in the input of a tool whose argument schema is unknown.

use crate::json::{self, Json, Object};
use crate::name_matching::normalize_name;
use crate::policy::base::limits::{MAX_ARGUMENT_DEPTH, MAX_PATH_BYTES};

/// The value of a key that ends in one of these suffixes, with an optional `s`, is a path or a list of paths.
const PATH_KEY_SUFFIXES: [&str; 10] =
    ["path", "file", "filename", "dir", "directory", "directorie", "folder", "cwd", "destination", "resource"];

pub struct PathArguments {
    pub paths: Vec<String>,
    /// `false` if the input is nested deeper than `MAX_ARGUMENT_DEPTH`.
    pub is_complete: bool,
}

pub fn find_path_arguments(input: &Object) -> PathArguments {
    let (mut paths, mut level) = (Vec::new(), list_keys_and_values(input));
    for _ in 0..MAX_ARGUMENT_DEPTH {
        let mut next_level = Vec::new();
        for (has_path_key, value) in level {
            if let Some(text) = json::decode_string(&value) {
                let file_url = url::Url::parse(&text).ok().filter(|url| url.scheme() == "file");
                paths.extend(file_url.and_then(|url| url.to_file_path().ok()?.into_os_string().into_string().ok()));
                let is_single_line = !text.is_empty() && !text.contains('\n');
                paths.extend((is_single_line && (has_path_key || has_path_syntax(&text))).then(|| text.into_owned()));
            } else if let Some(object) = Object::parse(value.get()) {
                next_level.extend(list_keys_and_values(&object));
            } else if let Ok(items) = serde_json::from_str::<Vec<Json>>(value.get()) {
                next_level.extend(items.into_iter().map(|item| (has_path_key, item)));
            }
        }
        level = next_level;
    }
    PathArguments { paths, is_complete: level.is_empty() }
}

/// Returns `(has_path_key, value)` pairs. Keys are included because they can be paths: `{ files: { "a.txt": "…" } }`.
fn list_keys_and_values(object: &Object) -> Vec<(bool, Json)> {
    object
        .iter()
        .flat_map(|(key, value)| [(false, json::to_json(&key)), (is_path_key(key), value.to_owned())])
        .collect()
}

fn is_path_key(key: &str) -> bool {
    let key = normalize_name(key);
    let singular = key.strip_suffix('s').unwrap_or(&key);
    singular != "profile" && PATH_KEY_SUFFIXES.iter().any(|suffix| singular.ends_with(suffix))
}

/// Whether the first word of `text` contains a path separator, or `text` is one word with a dot. URLs are excluded.
fn has_path_syntax(text: &str) -> bool {
    let first_word = text.split(char::is_whitespace).next().unwrap_or_default();
    let has_path_characters = first_word.contains(['/', '\\']) || (first_word == text && text.contains('.'));
    text.len() <= MAX_PATH_BYTES && has_path_characters && !text.contains("://")
}
