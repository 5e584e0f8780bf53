//! The syntax of Git's revisions.

/// The shortest abbreviation of an object ID that Git accepts.
const MIN_OBJECT_ID_LENGTH: usize = 4;

/// `text` itself, followed by both ends if it can be a range such as `a..b` or `a...b`.
pub fn iter_range_ends(text: &str) -> impl Iterator<Item = &str> {
    let ends = text.split_once("..").map(|(left, right)| [left, right.strip_prefix('.').unwrap_or(right)]);
    // In `HEAD:../a`, the dots belong to the path.
    [text].into_iter().chain(ends.into_iter().filter(|[_, right]| !right.starts_with('/')).flatten())
}

/// Splits `revision:path` at each colon that some version of Git takes as the separator. A colon in braces, as in
/// `main@{10:30}` or `HEAD^{/fix: a}`, is not one. Since Git 2.48, only `@{` and `^{` open braces.
pub fn iter_tree_paths(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let find_colon = |requires_operator: bool| {
        let mut depth = 0_usize;
        text.bytes().enumerate().position(|(offset, byte)| {
            match byte {
                b'{' if !requires_operator
                    || text.as_bytes()[..offset].ends_with(b"@")
                    || text.as_bytes()[..offset].ends_with(b"^") =>
                {
                    depth += 1
                }
                b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            byte == b':' && depth == 0
        })
    };
    let (older_offset, newer_offset) = (find_colon(false), find_colon(true));
    [older_offset, newer_offset.filter(|_| newer_offset != older_offset)].into_iter().flatten().map(|offset| {
        let (revision, path) = (&text[..offset], &text[offset + 1..]);
        // `:2:path` is a stage of an index entry.
        let strip_stage = || ["0:", "1:", "2:", "3:"].iter().find_map(|stage| path.strip_prefix(stage));
        (revision, revision.is_empty().then(strip_stage).flatten().unwrap_or(path))
    })
}

/// A path after a revision is relative to the root of the work tree, unless it starts with `./` or `../`.
pub fn is_relative_tree_path(path: &str) -> bool {
    path.starts_with("./") || path.starts_with("../")
}

/// The ref or the object ID that `revision` starts with, unless `HEAD` or an operator such as `~1` requires the object
/// to be a commit.
pub fn find_object_name(revision: &str) -> Option<&str> {
    let revision = revision.strip_prefix('^').unwrap_or(revision);
    let (name, operators) = revision.split_at(revision.find(['^', '~']).unwrap_or(revision.len()));
    let accepts_any_type = ["^{}", "^{object}", "^{blob}", "^{tree}", "^{tag}"]
        .iter()
        .fold(operators.to_owned(), |rest, operator| rest.replace(operator, ""))
        .is_empty();
    // A tag can have a reflog, as in `v1@{0}`.
    let name = name.split("@{").next().unwrap_or(name);
    (accepts_any_type && !matches!(name, "" | "@" | "HEAD")).then_some(name)
}

/// The object ID that `find_object_name` returns, if it is one.
pub fn find_object_id(revision: &str) -> Option<&str> {
    let name = find_object_name(revision)?;
    // The output of `git describe` ends with `-g` and an ID.
    let id = name.rsplit("-g").next().unwrap_or(name);
    (id.len() >= MIN_OBJECT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}
