//! Approximate name matching, which distinguishes a misspelled name from an unknown one.

/// Returns the candidate with the smallest edit distance to `name`, ignoring case and separators. The distance is at
/// most 1 for a name shorter than 8 bytes, and at most 2 otherwise.
pub fn find_closest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let normalized_name = normalize_name(name);
    let max_distance = if normalized_name.len() < 8 { 1 } else { 2 };
    candidates
        .into_iter()
        .map(|candidate| (candidate, normalize_name(candidate)))
        .filter(|(_, normalized)| normalized.len().abs_diff(normalized_name.len()) <= max_distance)
        .map(|(candidate, normalized)| (strsim::osa_distance(&normalized_name, &normalized), candidate))
        .filter(|(distance, _)| *distance <= max_distance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Converts `name` to lower case and removes its separators.
pub fn normalize_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
