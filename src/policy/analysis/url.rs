//! The host of a URL.

use url::{Host, Url};

use crate::policy::base::IncompleteReason;
use crate::policy::tool::strip_prefix_ignore_case;

#[derive(Debug)]
pub struct ParsedUrl {
    pub host: Option<String>,
    /// Set if another URL parser can derive a different `host`.
    pub incomplete_reason: Option<IncompleteReason>,
}

impl ParsedUrl {
    pub fn parse(text: &str) -> Self {
        let parse_url = |text: &str| Url::parse(text).ok().filter(Url::has_host);
        let absolute_url = parse_url(text);
        let after_scheme =
            ["https://", "http://"].iter().find_map(|scheme| strip_prefix_ignore_case(text.trim(), scheme));
        let authority = after_scheme.and_then(|rest| rest.split(['/', '?', '#']).next());
        let is_ambiguous_char = |c: char| c == '\\' || c.is_whitespace() || c.is_control();
        let incomplete_reason = match authority {
            Some(authority) if authority.is_empty() || authority.contains(is_ambiguous_char) => {
                Some(IncompleteReason::AmbiguousHost(text.to_owned()))
            }
            Some(_) if absolute_url.is_some() => None,
            _ => Some(IncompleteReason::UnsupportedUrl(text.to_owned())),
        };
        let url = absolute_url.or_else(|| parse_url(&format!("https://{text}")));
        Self { host: url.and_then(|url| url.host().map(|host| normalize_host(&host))), incomplete_reason }
    }
}

/// Lowercases a domain and removes its trailing dots. An IPv4-mapped IPv6 address becomes the IPv4 address.
pub fn normalize_host(host: &Host<impl AsRef<str>>) -> String {
    match host {
        Host::Domain(name) => name.as_ref().trim_end_matches('.').to_ascii_lowercase(),
        Host::Ipv6(address) => address.to_ipv4_mapped().map_or_else(|| host.to_string(), |address| address.to_string()),
        Host::Ipv4(address) => address.to_string(),
    }
}
