//! Errors and unsupported constructs that the shell parsers report.

use std::fmt;

use super::limit::LimitExceeded;
use crate::policy::base::excerpt::Excerpt;
use crate::policy::base::limits::MAX_SOURCE_CONTEXT_BYTES;

/// The source text around a byte offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceExcerpt(Box<str>);

impl SourceExcerpt {
    pub fn new(source: &str, byte_offset: usize) -> Self {
        let start = source.floor_char_boundary(byte_offset.saturating_sub(MAX_SOURCE_CONTEXT_BYTES));
        let end = source.floor_char_boundary(byte_offset + MAX_SOURCE_CONTEXT_BYTES);
        Self(source[start..end].trim_ascii().replace('\0', "$…").into())
    }
}

impl fmt::Display for SourceExcerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Excerpt(&self.0).fmt(formatter)
    }
}

/// After one of these errors, the parsed script can omit commands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShellSyntaxError {
    #[error("it has a syntax error near {0}")]
    Invalid(SourceExcerpt),
    #[error("it has an unclosed quote, bracket or block near {0}")]
    Unclosed(SourceExcerpt),
    #[error("shells parse the syntax near {0} differently")]
    Ambiguous(SourceExcerpt),
    #[error("it has an unquoted control character near {0}")]
    ControlCharacter(SourceExcerpt),
    #[error("it has quoted code that the shell can execute later, near {0}")]
    DeferredCode(SourceExcerpt),
    #[error("it has unsupported PowerShell syntax near {0}")]
    UnsupportedPowerShell(SourceExcerpt),
    #[error(transparent)]
    Limit(LimitExceeded),
}

/// Valid syntax that no allow pattern covers. It displays as a noun phrase.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} (near {excerpt})")]
pub struct UnsupportedSyntax {
    pub kind: UnsupportedSyntaxKind,
    pub excerpt: SourceExcerpt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsupportedSyntaxKind {
    #[error("an array")]
    Array,
    #[error("a function definition")]
    Function,
    #[error("a `select` loop")]
    SelectLoop,
    #[error("a redirect without a command")]
    RedirectWithoutCommand,
    #[error("an unsupported expansion")]
    Expansion,
    #[error("a parameter with adjacent text that zsh parses as a flag, subscript or modifier; use `${{name}}`")]
    ZshExpansion,
    #[error("a locale-translated string")]
    TranslatedString,
    #[error("a redirect that assigns a descriptor to a variable")]
    DescriptorVariable,
    #[error("a computed path after `>&`")]
    DynamicDuplicationTarget,
    #[error("a non-literal word on Windows")]
    NonLiteralWindowsWord,
}
