//! Extracts hosts and file names from URL arguments. A host of `None` is dynamic.

use super::field::{Expansion, Field};
use crate::policy::analysis::url::ParsedUrl;
use crate::policy::base::limits::MAX_URL_TEXTS;

const NETWORK_SCHEMES: [&str; 8] = ["http", "https", "ssh", "git", "ftp", "sftp", "rsync", "oci"];

/// One host for each possible text of `url`.
pub fn parse_hosts(url: &Field) -> Vec<Option<String>> {
    match url.get_possible_texts().filter(|_| !url.is_literal()) {
        Some(texts) if texts.len() > MAX_URL_TEXTS => vec![None],
        Some(texts) => texts.iter().map(|text| parse_host(&Field::from_literal(text))).collect(),
        None => vec![parse_host(url)],
    }
}

/// The host of `field`, if it starts with a network scheme.
pub fn find_url_host(field: &Field) -> Option<String> {
    let (scheme, _) = field.get_literal_prefix().split_once("://")?;
    // The scheme can have a prefix, as in pip's `git+https`.
    NETWORK_SCHEMES.contains(&scheme.rsplit('+').next()?).then(|| parse_host(field)).flatten()
}

/// The host of a URL or of `user@host:path`. The outer `None` means that `field` is local.
pub fn find_remote_host(field: &Field) -> Option<Option<String>> {
    let (host, path) = field.get_literal_prefix().split_once(':').filter(|(host, _)| !host.contains('/'))?;
    if path.starts_with("//") {
        return (host != "file").then(|| parse_host(field));
    }
    // `HEAD:main` is a refspec, and `C:` is a drive.
    host.contains(['@', '.']).then(|| parse_host(&Field::from_literal(host)))
}

fn parse_host(url: &Field) -> Option<String> {
    let prefix = url.get_literal_prefix();
    let address = prefix.split_once("://").map_or(prefix, |(_, address)| address);
    let authority = address.split(['/', '?', '#']).next()?;
    let is_complete = url.is_literal() || (authority.len() < address.len() && url.expansion != Expansion::Split);
    // `curl` expands braces and ranges, and accepts `https:/host`.
    let is_unambiguous = !authority.contains(['{', '\\'])
        && (!authority.contains('[') || authority.contains("::"))
        && !authority.ends_with(':');
    ParsedUrl::parse(&format!("https://{authority}")).host.filter(|_| is_complete && is_unambiguous)
}

/// The path of a `file:` URL.
pub fn parse_file_url(url: &Field) -> Option<Field> {
    let (scheme, path) = url.text.split_at_checked("file:".len())?;
    if !url.is_literal() || !scheme.eq_ignore_ascii_case("file:") {
        return None;
    }
    let path = path.trim_start_matches('/').trim_start_matches("localhost/");
    // `curl` decodes percent escapes and expands braces and ranges.
    Some(if path.contains(['%', '{', '[']) { Field::new_unknown() } else { Field::from_literal(&format!("/{path}")) })
}

/// The default file name for a download of `url`: the last segment of its path.
pub fn get_download_name(url: &Field) -> Option<Field> {
    let address = url.get_single_text()?.split(['?', '#']).next()?;
    let (_, name) = address.split_once("://").map_or(address, |(_, address)| address).rsplit_once('/')?;
    (!name.is_empty()).then(|| Field::from_literal(name))
}

/// The file in `@file`, `name=@file` or `name=<file`.
pub fn find_data_file(data: &Field) -> Option<Field> {
    let prefix = data.get_literal_prefix();
    let is_file_marker = |&offset: &usize| offset == 0 || !prefix[..offset - 1].contains(['=', ' ', '"', ':']);
    let file = data.skip_bytes(prefix.find(['@', '<']).filter(is_file_marker)? + 1);
    Some(if file.is_literal() { Field::from_literal(file.text.split(';').next().unwrap_or_default()) } else { file })
}
