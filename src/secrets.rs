//! Heuristics that recognize a secret by a variable's name, by its value, or by its position in a URL.

/// A name that contains one of these, ignoring separators, is secret: `PGPASSWORD`, `ConnectionStrings__Main`.
#[rustfmt::skip]
const SECRET_SUBSTRINGS: [&str; 9] = [
    "PASSWORD", "PASSWD", "PASSPHRASE", "CONNECTIONSTRING", "CONNSTR", "DATABASEURL", "DATABASEURI", "AUTHCONFIG",
    "AUTHHEADER",
];
/// A word that ends with one of these is secret: `TOKEN`, `AUTHTOKEN`.
const SECRET_SUFFIXES: [&str; 4] = ["TOKEN", "SECRET", "CREDENTIAL", "WEBHOOK"];
/// These are secret as a complete word, or after one of `COMPOUND_PREFIXES`: `APIKEY`, but not `MONKEY` or `BYPASS`.
const SECRET_WORDS: [&str; 10] = ["KEY", "PASS", "PWD", "PASSCODE", "CRED", "DSN", "PAT", "PSK", "JWT", "BEARER"];
#[rustfmt::skip]
const COMPOUND_PREFIXES: [&str; 24] = [
    "ACCESS", "ACCOUNT", "ADMIN", "API", "APP", "AUTH", "CLIENT", "DB", "DEPLOY", "ENCRYPTION", "GPG", "KEY", "LICENSE",
    "MASTER", "MYSQL", "PG", "PRIV", "PRIVATE", "ROOT", "SECRET", "SIGNING", "SSH", "STORE", "USER",
];
/// These are secret only as the last word: `REDISCLI_AUTH`, but not `SSH_AUTH_SOCK`.
const SECRET_LAST_WORDS: [&str; 6] = ["AUTH", "AUTHORIZATION", "COOKIE", "PW", "SALT", "SAS"];

/// Upper-case markers of a credential in a connection string, a URL query or an HTTP header.
const CREDENTIAL_MARKERS: [&str; 6] =
    ["PASSWORD=", ";PWD=", "ACCOUNTKEY=", "SHAREDACCESSKEY=", "AUTHORIZATION:", "AUTHORIZATION="];
/// Markers of a private key in PEM, PGP, PuTTY and age format.
const PRIVATE_KEY_MARKERS: [&str; 4] =
    ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "PuTTY-User-Key-File-", "AGE-SECRET-KEY-1"];
/// `PRIVATE KEY` in Base64, at each of the three byte alignments.
const BASE64_PRIVATE_KEY_MARKERS: [&str; 3] = ["UFJJVkFURSBLRV", "BSSVZBVEUgS0VZ", "QUklWQVRFIEtFW"];
const MIN_TOKEN_BYTES: usize = 16;
const MIN_PATH_TOKEN_BYTES: usize = 8;

/// Whether an environment variable's name suggests a secret, in any letter case and with any separator.
pub fn has_secret_name(name: &str) -> bool {
    // The upper-case form covers irregular capitalization, as in `Api_ToKeN`, which is no camelCase boundary.
    has_secret_words(&split_words(&name.to_ascii_uppercase()))
        || (name.bytes().any(|byte| byte.is_ascii_lowercase()) && has_secret_words(&split_words(name)))
}

/// Whether `value` contains a private key, a URL with a password, or another embedded credential.
pub fn has_secret_value(value: &str) -> bool {
    let upper_value = value.to_ascii_uppercase();
    PRIVATE_KEY_MARKERS.iter().chain(&BASE64_PRIVATE_KEY_MARKERS).any(|marker| value.contains(marker))
        || CREDENTIAL_MARKERS.iter().any(|marker| upper_value.contains(marker))
        || value.split("://").skip(1).any(has_userinfo_credential)
}

/// Whether `url` has a query, a fragment, userinfo, or a path segment that may be a token.
pub fn may_contain_url_secret(url: &str) -> bool {
    url.contains(['?', '#', '@']) || !find_url_secrets(url).is_empty()
}

/// Returns the parts of a URL that may be tokens: the user name, the password, each value in the query and the
/// fragment, and each path segment of at least `MIN_PATH_TOKEN_BYTES` with a digit or an upper-case letter.
///
/// A part is returned both verbatim and in its parsed form, since the CLI may repeat either one.
pub fn find_url_secrets(text: &str) -> Vec<String> {
    let is_path_token = |segment: &&str| {
        segment.len() >= MIN_PATH_TOKEN_BYTES
            && segment.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    // `text` need not be a valid URL: it can contain a `${VARIABLE}` reference.
    let verbatim_segments = text.split(['?', '#']).next().unwrap_or_default().split('/').skip(3);
    let mut secrets: Vec<String> = verbatim_segments.filter(is_path_token).map(str::to_owned).collect();
    let Ok(url) = url::Url::parse(text) else { return secrets };
    secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    let pairs = [url.query(), url.fragment()].into_iter().flatten().flat_map(|pairs| pairs.split('&'));
    let values = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
    let parts = values.chain(url.path().split('/').filter(is_path_token)).chain([url.username()]).chain(url.password());
    secrets.extend(parts.filter(|part| !part.is_empty()).map(str::to_owned));
    secrets
}

fn has_secret_words(words: &[String]) -> bool {
    let joined_words = words.concat();
    // `MAX_TOKENS` is a model's output limit, and `PWD` alone is the working directory.
    let is_token_limit = |word: &str| word.ends_with("TOKENS") && joined_words.contains("MAX");
    SECRET_SUBSTRINGS.iter().any(|substring| joined_words.contains(substring))
        || words.last().is_some_and(|word| SECRET_LAST_WORDS.contains(&word.as_str()))
        || (joined_words != "PWD" && words.iter().any(|word| is_secret_word(word) && !is_token_limit(word)))
}

/// Splits at separators, digits and camelCase boundaries, and converts each word to upper case.
fn split_words(name: &str) -> Vec<String> {
    let mut separated = String::with_capacity(name.len());
    let bytes = name.as_bytes();
    for (index, byte) in bytes.iter().enumerate() {
        let follows_lowercase = bytes[..index].last().is_some_and(u8::is_ascii_lowercase);
        let precedes_lowercase = bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase);
        if byte.is_ascii_uppercase() && (follows_lowercase || precedes_lowercase) {
            separated.push(' ');
        }
        separated.push(if byte.is_ascii_alphabetic() { char::from(byte.to_ascii_uppercase()) } else { ' ' });
    }
    separated.split_whitespace().map(str::to_owned).collect()
}

/// `word` is in upper case, and may be a plural.
fn is_secret_word(word: &str) -> bool {
    [Some(word), word.strip_suffix('S')].into_iter().flatten().any(|word| {
        let mut prefixes = SECRET_WORDS.iter().filter_map(|secret_word| word.strip_suffix(secret_word));
        SECRET_SUFFIXES.iter().any(|suffix| word.ends_with(suffix))
            || prefixes.any(|prefix| prefix.is_empty() || COMPOUND_PREFIXES.contains(&prefix))
    })
}

/// Whether the text after `://` starts with `user:password@` or `token@`.
///
/// A URL parser is too strict here: a value can list several URLs, and passwords often have an unescaped `/` or `#`.
fn has_userinfo_credential(after_scheme: &str) -> bool {
    let url = after_scheme.split(['\n', '"']).next().unwrap_or_default();
    let Some((userinfo, _)) = url.rsplit_once('@') else { return false };
    let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    // In `localhost:4873/@scope/name` the colon starts a port, and the `@` is in the path.
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = after_digits.len() < password.len() && after_digits.starts_with(['/', '?', ',', ';', ' ']);
    let has_password = !password.is_empty() && !is_port && is_user_name(user);
    has_password || user.split('@').next().is_some_and(|user| is_user_name(user) && is_long_token(user))
}

fn is_user_name(text: &str) -> bool {
    !text.contains(['/', '?', '[', ' '])
}

fn is_long_token(text: &str) -> bool {
    text.len() >= MIN_TOKEN_BYTES && text.contains(|c: char| c.is_ascii_digit())
}
