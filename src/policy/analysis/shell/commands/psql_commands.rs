//! Converts the describe commands of `psql` into equivalent statements, such as `SHOW TABLES` for `\dt`.

/// Each command with its plural and singular object type. `\deu`, `\des`, `\dew` and `\dRs` are omitted, since they
/// can print passwords.
#[rustfmt::skip]
const DESCRIBE_COMMANDS: [(&str, &str, Option<&str>); 21] = [
    ("d", "TABLES", Some("TABLE")), ("dt", "TABLES", Some("TABLE")), ("dE", "TABLES", Some("TABLE")),
    ("dp", "TABLES", Some("TABLE")), ("z", "TABLES", Some("TABLE")), ("dv", "VIEWS", Some("VIEW")),
    ("sv", "VIEWS", Some("VIEW")), ("dm", "VIEWS", Some("VIEW")), ("ds", "SEQUENCES", Some("SEQUENCE")),
    ("df", "FUNCTIONS", Some("FUNCTION")), ("sf", "FUNCTIONS", Some("FUNCTION")), ("di", "INDEXES", None),
    ("dT", "TYPES", None), ("dD", "DOMAINS", None), ("dn", "SCHEMAS", None), ("du", "ROLES", None),
    ("dg", "ROLES", None), ("dx", "EXTENSIONS", None), ("db", "TABLESPACES", None), ("l", "DATABASES", None),
    ("list", "DATABASES", None),
];
/// Commands that send no SQL.
const CLIENT_COMMANDS: [&str; 5] = ["x", "timing", "conninfo", "a", "t"];

/// Returns `None` unless each line of `text` is a describe command or one of `CLIENT_COMMANDS`.
pub fn convert_describe_commands(text: &str) -> Option<Vec<String>> {
    if !text.trim_ascii_start().starts_with('\\') {
        return None;
    }
    let mut statements = Vec::new();
    for line in text.split('\n').map(str::trim_ascii).filter(|line| !line.is_empty()) {
        let line = line.strip_prefix('\\')?.trim_end_matches(';');
        let (command, pattern) = line.split_once(' ').map_or((line, ""), |(name, rest)| (name, rest.trim_ascii()));
        // Other characters can start a shell command, a variable or another command.
        if !pattern.chars().all(|c| c.is_ascii_alphanumeric() || "_.*".contains(c)) {
            return None;
        }
        if !CLIENT_COMMANDS.contains(&command) {
            statements.push(convert_describe_command(command.trim_end_matches(['S', '+']), pattern)?);
        }
    }
    Some(statements)
}

fn convert_describe_command(command: &str, pattern: &str) -> Option<String> {
    let &(_, plural_type, singular_type) = DESCRIBE_COMMANDS.iter().find(|(name, ..)| *name == command)?;
    let (schema, name) = pattern.rsplit_once('.').unwrap_or(("", pattern));
    let has_wildcard = pattern.contains('*');
    match singular_type {
        // With a wildcard, `\d` prints the columns of tables that the statement would not name.
        _ if command == "d" && has_wildcard => None,
        Some(object_type) if !name.is_empty() && !has_wildcard => Some(format!("DESCRIBE {object_type} {pattern}")),
        _ if schema.is_empty() || schema == "*" => Some(format!("SHOW {plural_type}")),
        _ => (!schema.contains('*')).then(|| format!("SHOW {plural_type} IN SCHEMA {schema}")),
    }
}
