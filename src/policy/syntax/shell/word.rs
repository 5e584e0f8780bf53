//! The syntax of one shell word: its literal text, quoting and expansions.

use std::borrow::Cow;

use compact_str::CompactString;

/// Represents the unknown result of an expansion in flattened text. The parsers accept it in their input, since the
/// source of `eval "echo $x"` is such text.
pub const EXPANSION_PLACEHOLDER: char = '\0';

/// Assignments to variables whose value the shell expands again.
const EVALUATED_ASSIGNMENT_PREFIXES: [&str; 6] = ["PS4=", "PS4+=", "PROMPT4=", "PROMPT4+=", "BASH_ENV=", "ENV="];
/// Assignments that define a function, an alias or a command that the shell executes implicitly.
#[rustfmt::skip]
const CODE_ASSIGNMENT_PREFIXES: [&str; 14] = [
    "BASH_FUNC_", "NULLCMD=", "READNULLCMD=", "STTY=", "functions[", "functions+=", "commands[", "commands+=",
    "aliases[", "aliases+=", "galiases[", "saliases[", "options[", "options+=",
];

#[derive(Clone, Debug, Default)]
pub struct Word {
    pub parts: Vec<WordPart>,
    /// `parts` includes `$@` or `${name[@]}`, which produce several fields even inside double quotes.
    pub has_list_expansion: bool,
    /// The byte offset in the source of the end of a command's word. Only the Bash parser sets it.
    pub source_end: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WordPart {
    /// Text in which wildcards and braces are active.
    Unquoted(CompactString),
    /// Text after quote removal. It is empty for `""`.
    Quoted(CompactString),
    /// A `~` in a position where tilde expansion applies.
    Tilde,
    Expansion {
        kind: ExpansionKind,
        is_quoted: bool,
    },
    /// The end of a `$'…'` string with an escape sequence that was not decoded. It invalidates all preceding text.
    UndecodedString,
    /// The source of a double-quoted PowerShell string that contains variables or escape sequences.
    InterpolatedString(CompactString),
    /// An unparsed expression that can produce any number of fields.
    Opaque,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExpansionKind {
    Variable(String),
    /// A variable with an operator that neither assigns nor evaluates, such as `${name%.ts}`.
    ModifiedVariable(String),
    /// `$(…)`, with the number of its `Scope::Substitution`.
    CommandOutput(usize),
    /// The output of a backtick substitution.
    Text,
    /// An integer: `$?`, `$#`, `$$`, `$!` or `$((…))`.
    Number,
    /// The path of the pipe that `<(…)` or `>(…)` creates.
    Pipe,
    Unknown,
}

impl Word {
    pub fn new_opaque() -> Self {
        Self { parts: vec![WordPart::Opaque], ..Self::default() }
    }

    pub(super) fn push_unquoted(&mut self, character: char) {
        match self.parts.last_mut() {
            Some(WordPart::Unquoted(text)) => text.push(character),
            _ => self.push_part(WordPart::Unquoted(CompactString::new(character.encode_utf8(&mut [0; 4])))),
        }
    }

    pub(super) fn push_quoted(&mut self, addition: &str) {
        match self.parts.last_mut() {
            Some(WordPart::Quoted(text)) => text.push_str(addition),
            _ => self.push_part(WordPart::Quoted(addition.into())),
        }
    }

    pub(super) fn push_part(&mut self, part: WordPart) {
        // Most words have one part, and the first growth of a `Vec` allocates four.
        if self.parts.is_empty() {
            self.parts.reserve_exact(1);
        }
        self.parts.push(part);
    }

    /// The text after quote removal, with `EXPANSION_PLACEHOLDER` for each expansion.
    pub fn to_text(&self) -> Cow<'_, str> {
        match &self.parts[..] {
            [part] => Cow::Borrowed(part.as_text()),
            parts => parts.iter().map(WordPart::as_text).collect(),
        }
    }

    pub(super) fn get_last_char(&self) -> Option<char> {
        self.parts.iter().rev().find_map(|part| part.as_text().chars().next_back())
    }

    pub(super) fn get_first_char(&self) -> Option<char> {
        self.parts.iter().find_map(|part| part.as_text().chars().next())
    }
}

impl WordPart {
    fn as_text(&self) -> &str {
        match self {
            Self::Unquoted(text) | Self::Quoted(text) | Self::InterpolatedString(text) => text,
            Self::Tilde => "~",
            Self::Expansion { .. } | Self::UndecodedString | Self::Opaque => "\0",
        }
    }
}

/// Whether expanding `text` can execute a command, including through a line continuation or zsh's `${(e)name}`.
pub fn has_command_substitution(text: &str) -> bool {
    ["$(", "`", "$\\\n", "${("].iter().any(|opening| text.contains(opening))
}

/// Whether `text`, after quote removal, has a substitution that the shell can still execute: in an array subscript,
/// which arithmetic evaluates, in a variable that the shell expands again, or in one that defines a command.
pub fn has_deferred_code(text: &str) -> bool {
    let is_evaluated = EVALUATED_ASSIGNMENT_PREFIXES.iter().any(|prefix| text.starts_with(prefix));
    let start = if is_evaluated { Some(0) } else { text.find('[') };
    start.is_some_and(|offset| has_command_substitution(&text[offset..]))
        || CODE_ASSIGNMENT_PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

pub fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_variable_name_char)
}

pub fn is_variable_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
