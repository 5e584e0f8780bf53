//! Errors and reasons of the SQL stages. A `Box<str>` value is the offending source text.

use std::fmt;

use crate::policy::base::excerpt::Excerpt;
use crate::policy::base::limits::MAX_DEPTH;

/// After one of these errors, the parsed statements can differ from those that the server executes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlSyntaxError {
    #[error("the quote at {} is unterminated", Excerpt(.0))]
    UnterminatedQuote(Box<str>),
    #[error("the comment at {} is unterminated", Excerpt(.0))]
    UnterminatedComment(Box<str>),
    #[error("the SQL contains the invisible character U+{:04X}", u32::from(*.0))]
    InvisibleCharacter(char),
    #[error("a quote in the unquoted stage path or URL {} extends past it or contains a terminator", Excerpt(.0))]
    QuoteInPath(Box<str>),
    #[error("the unquoted stage path or URL {} ends in `.` or `:`", Excerpt(.0))]
    PathEndsWithSeparator(Box<str>),
    #[error("Snowflake and Postgres can parse {} {} differently", .0, Excerpt(.1))]
    Ambiguous(AmbiguousSyntax, Box<str>),
    #[error("only one of Snowflake and Postgres ends a statement at {}", Excerpt(.0))]
    AmbiguousTerminator(Box<str>),
    #[error("the SQL has parentheses nested more than {MAX_DEPTH} levels deep")]
    NestingTooDeep,
    #[error("the SQL has an unmatched `{0}`")]
    UnmatchedParenthesis(char),
    #[error("the `WITH` clause is not a list of named queries at {}", Excerpt(.0))]
    MalformedWithClause(Box<str>),
}

/// Syntax whose tokenization depends on the dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmbiguousSyntax {
    #[error("the dollar quote in")]
    DollarQuote,
    #[error("the Unicode-escaped identifier")]
    UnicodeIdentifier,
    #[error("the line break in the comment")]
    LineBreakInComment,
    #[error("the nested comment")]
    NestedComment,
    #[error("the comment marker in the path")]
    CommentMarkerInPath,
}

/// The reason that a statement may access objects that its analysis does not list.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlIncompleteReason {
    #[error(transparent)]
    Syntax(#[from] SqlSyntaxError),
    #[error("{} starts dynamic SQL or a scripting block", Excerpt(.0))]
    DynamicSql(Box<str>),
    #[error("{} is not a known statement keyword", Excerpt(.0))]
    UnknownStatement(Box<str>),
    #[error("{} is not a known object type", Excerpt(.0))]
    UnknownObjectType(Box<str>),
    #[error("the SQL syntax at {} is not supported", Excerpt(.0))]
    UnsupportedSyntax(Box<str>),
    /// The value is the name of the object type.
    #[error("the `{0}` definition stores code that is not analyzed")]
    StoredCode(&'static str),
    #[error("the `FROM` clause near {} restores or imports objects that the statement does not name", Excerpt(.0))]
    OpaqueSource(Box<str>),
    #[error("the function {} takes text that can refer to other objects", Excerpt(.0))]
    OpaqueArgument(Box<str>),
    #[error("an unquoted stage path or URL contains the quoted segment {}", Excerpt(.0))]
    QuotedPathSegment(Box<str>),
}

/// The target of a statement's `unknown` effect. It has no source text, so that effects deduplicate to one for each
/// cause however many statements a call has. The verdict's reason quotes the source text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlUnknownEffect {
    #[error("a statement starts with an unknown keyword")]
    UnknownStatement,
    #[error("a statement has an unknown object type")]
    UnknownObjectType,
    #[error("a statement has unsupported SQL syntax")]
    UnsupportedSyntax,
    #[error("a definition stores code that is not analyzed")]
    StoredCode,
    #[error("a `FROM` clause restores or imports objects that the statement does not name")]
    OpaqueSource,
    #[error("a function takes text that can refer to other objects")]
    OpaqueArgument,
    #[error("an unquoted stage path or URL contains a quoted segment")]
    QuotedPathSegment,
    #[error("an object name is computed at run time")]
    ComputedName,
}

/// A result that a read-only rule does not cover, although the statement modifies no data. It displays as a verb phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlDisclosure {
    #[error("creates a credential or a link that requires no login")]
    Credential,
    #[error("can return passwords or password hashes")]
    Password,
    #[error("can return files or storage of the database server")]
    ServerFile,
}

const SCOPE_EXAMPLE: &str = "SQL(read-only on ANALYTICS.*)";

/// An invalid pattern in `SQL(…)`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlPatternError {
    #[error(transparent)]
    Syntax(#[from] SqlSyntaxError),
    #[error(
        "{} does not start with a permission (read-only, write, any, INSERT, UPDATE, DELETE, MERGE, TRUNCATE, CREATE, \
         ALTER, DROP or COPY) followed by `on` and a scope, as in {SCOPE_EXAMPLE}",
        Excerpt(.0)
    )]
    InvalidPermission(Box<str>),
    #[error("the scope {} is not *, DB.*, DB.SCHEMA.* or DB.SCHEMA.NAME, as in {SCOPE_EXAMPLE}", Excerpt(.0))]
    InvalidScope(Box<str>),
    #[error("a pattern is a single statement, so it cannot contain the terminator {}", Excerpt(.0))]
    Terminator(Box<str>),
    #[error("{} does not start with a statement keyword", Excerpt(.0))]
    UnknownKeyword(Box<str>),
    #[error("{} cannot separate keywords, so each statement type needs its own rule", Excerpt(.0))]
    KeywordList(Box<str>),
    #[error("the trailing `*` in {} must be written as `:*` or ` *`", Excerpt(.0))]
    MalformedWildcard(Box<str>),
    #[error("the `*` in {} is not at the end of the pattern", Excerpt(.0))]
    MisplacedWildcard(Box<str>),
    #[error("{} is not a complete statement, so it needs a trailing `:*`", Excerpt(.0))]
    MissingWildcard(Box<str>),
}

/// An access, which displays as a verb phrase such as "drop `PROD.SALES.ORDERS`". `source_text` is the keyword,
/// function name or variable that identifies the access in its statement.
#[derive(Debug)]
pub enum AccessDescription<'a> {
    NamedObject { verb: &'static str, object: String },
    ComputedName { verb: &'static str, source_text: &'a str },
    NoObject { verb: &'static str, source_text: &'a str },
    SessionState { source_text: &'a str },
}

impl fmt::Display for AccessDescription<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NamedObject { verb, object } => write!(formatter, "{verb} {}", Excerpt(object)),
            Self::ComputedName { verb, source_text } => {
                write!(formatter, "{verb} an object with a computed or missing name (near {})", Excerpt(source_text))
            }
            Self::NoObject { verb, source_text } => {
                write!(formatter, "{verb} account-level or unspecified objects with {}", Excerpt(source_text))
            }
            Self::SessionState { source_text } => {
                write!(formatter, "change session state with {}", Excerpt(source_text))
            }
        }
    }
}

/// A rewrite of the statement that makes its names resolvable. It displays as a sentence with a leading space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlHint {
    #[error("")]
    None,
    #[error(" Write the full name, as DATABASE.SCHEMA.NAME.")]
    QualifyName,
    #[error(" If the name refers to the common table expression, write WITH RECURSIVE.")]
    AddRecursive,
}

/// The reason that no allow pattern covers `statement`. It displays as complete sentences.
#[derive(Debug)]
pub struct SqlNoMatch<'a> {
    pub statement: &'a str,
    pub cause: SqlNoMatchCause<'a>,
}

#[derive(Debug)]
pub enum SqlNoMatchCause<'a> {
    NoApplicablePattern,
    Incomplete(&'a SqlIncompleteReason),
    /// The value is the keyword or function name that is not read-only.
    NotReadOnly(&'a str),
    /// The first value is the name of the function or the catalog.
    Disclosure(&'a str, SqlDisclosure),
    /// The value is the keyword that extends the object type of the rule, such as `ROLE` after `DATABASE`.
    DifferentObjectType(&'a str),
    UncoveredAccess(AccessDescription<'a>, SqlHint),
}

impl fmt::Display for SqlNoMatch<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "No rule allows the statement {}", Excerpt(self.statement))?;
        match &self.cause {
            SqlNoMatchCause::NoApplicablePattern => formatter.write_str("."),
            SqlNoMatchCause::Incomplete(reason) => write!(formatter, ": {reason}."),
            SqlNoMatchCause::NotReadOnly(token) => {
                write!(formatter, ": {} is not a read-only operation.", Excerpt(token))
            }
            SqlNoMatchCause::Disclosure(token, disclosure) => write!(formatter, ": {} {disclosure}.", Excerpt(token)),
            SqlNoMatchCause::DifferentObjectType(token) => {
                write!(formatter, ": with {}, its object type differs from the rule's.", Excerpt(token))
            }
            SqlNoMatchCause::UncoveredAccess(access, hint) => write!(formatter, " to {access}.{hint}"),
        }
    }
}

/// The reason that the deny or ask rule `rule` may match `statement`. It displays as complete sentences.
#[derive(Debug)]
pub struct SqlPossibleMatch<'a> {
    pub statement: &'a str,
    pub rule: &'a str,
    pub cause: SqlPossibleMatchCause<'a>,
}

#[derive(Debug)]
pub enum SqlPossibleMatchCause<'a> {
    Access(AccessDescription<'a>, SqlHint),
    Incomplete(&'a SqlIncompleteReason),
    /// The value is the rule's leading keyword, which occurs in the stored code.
    StoredCode(&'a str),
    /// A name in the statement is computed, or has fewer parts than the name in the rule.
    UnresolvedName,
}

impl fmt::Display for SqlPossibleMatch<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let rule = Excerpt(self.rule);
        write!(formatter, "The statement {} ", Excerpt(self.statement))?;
        match &self.cause {
            SqlPossibleMatchCause::Access(access, hint) => {
                write!(formatter, "can {access}, which may match {rule}.{hint}")
            }
            SqlPossibleMatchCause::Incomplete(reason) => write!(formatter, "may match {rule}: {reason}."),
            SqlPossibleMatchCause::StoredCode(keyword) => {
                write!(formatter, "stores code that may match {rule}: the code contains {}.", Excerpt(keyword))
            }
            SqlPossibleMatchCause::UnresolvedName => {
                write!(formatter, "has a partial or computed name that may match {rule}.{}", SqlHint::QualifyName)
            }
        }
    }
}
