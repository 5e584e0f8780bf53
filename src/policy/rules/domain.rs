//! The pattern in `WebFetch(domain:…)`.

use url::Host;

use super::error::RuleErrorKind;
use crate::policy::analysis::normalize_host;
use crate::policy::tool::strip_prefix_ignore_case;

#[derive(Debug)]
pub enum DomainPattern {
    AnyHost,
    Host(String),
    /// Excludes the parent domain itself.
    Subdomains(String),
}

impl DomainPattern {
    pub fn parse(text: &str) -> Result<Self, RuleErrorKind> {
        let domain = strip_prefix_ignore_case(text, "domain").and_then(|rest| rest.trim_start().strip_prefix(':'));
        let domain = domain.ok_or(RuleErrorKind::MissingDomainPrefix)?.trim_start();
        if domain == "*" {
            return Ok(Self::AnyHost);
        }
        let parent = domain.strip_prefix("*.");
        let name = parent.unwrap_or(domain);
        if name.contains(['*', ',']) || name.starts_with('.') {
            return Err(RuleErrorKind::InvalidDomainWildcard(domain.to_owned()));
        }
        let host = Host::parse(name).ok().map(|host| normalize_host(&host)).filter(|host| !host.is_empty());
        let host = host.ok_or_else(|| RuleErrorKind::InvalidHost(name.to_owned()))?;
        Ok(if parent.is_some() { Self::Subdomains(host) } else { Self::Host(host) })
    }

    pub fn matches_host(&self, host: &str) -> bool {
        match self {
            Self::AnyHost => true,
            Self::Host(expected) => host == expected,
            Self::Subdomains(parent) => host.strip_suffix(parent).is_some_and(|prefix| prefix.ends_with('.')),
        }
    }
}
