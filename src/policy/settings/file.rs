//! Loads a settings file and combines its lists into rule options.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use super::allowlist::Allowlist;
use super::document::{DefaultMode, Document, Entry, EntryList};
use super::error::{EntryError, FileError, SkipReason};
use super::schema::ListKind;
use super::scope::Scope;
use super::translate::{Translator, has_unanchored_wildcard, is_negation};
use crate::error::ErrorCode;
use crate::policy::base::Platform;
use crate::policy::fs::{Environment, EnvironmentConfig, HostFileSystem};
use crate::policy::rules::normalize::settings::is_comment_entry;
use crate::policy::rules::{GENERAL_FORM, RuleErrorKind, RuleSyntaxError};
use crate::settings_json;

/// The value that `loadPermissions` returns.
#[derive(Debug, Serialize)]
pub struct Permissions {
    rules: RuleOptions,
    skipped: Vec<SkippedEntry>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct RuleOptions {
    /// `None` if the file specifies no allow list. An empty list is a closed list that allows nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed_tools: Option<Vec<String>>,
    ask_tools: Vec<String>,
    disallowed_tools: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    additional_directories: Vec<String>,
}

#[derive(Debug, Serialize)]
struct SkippedEntry {
    rule: String,
    reason: String,
}

/// The text of an entry, and the rules that it translates to.
type TranslatedEntry<'a> = (&'a str, Vec<String>);

struct Loader<'a> {
    translator: Translator<'a>,
    rules: RuleOptions,
    /// `None` if the file has no list of kind `ListKind::Allow`.
    allow_entries: Option<Vec<TranslatedEntry<'a>>>,
    /// The rules of each `onlyAllow` list.
    allowlists: Vec<Vec<String>>,
    skipped: Vec<SkippedEntry>,
    /// One line for each restriction that cannot be enforced.
    error_lines: Vec<String>,
}

/// `file` must be absolute.
pub fn load_permissions(file: &Path, config: &EnvironmentConfig) -> crate::error::Result<Permissions> {
    let message_prefix = format!("Cannot load permissions from {}:", file.display());
    let convert_error = |error: FileError| ErrorCode::InvalidArgument.into_error(format!("{message_prefix} {error}."));
    let source = settings_json::read_text(file).map_err(|error| convert_error(error.into()))?;
    let document = Document::parse(&source).map_err(convert_error)?;
    let environment = Environment::new(config, Platform::HOST, &HostFileSystem);
    let mut loader = Loader::new(Translator { environment: &environment, scope: Scope::new(file, &environment) });
    document.lists.iter().for_each(|list| loader.add_list(list));
    if !loader.error_lines.is_empty() {
        return Err(ErrorCode::InvalidRule.into_error(format!("{message_prefix}\n{}", loader.error_lines.join("\n"))));
    }
    loader.into_permissions(document.default_mode).map_err(convert_error)
}

impl<'a> Loader<'a> {
    fn new(translator: Translator<'a>) -> Self {
        let (rules, allow_entries, allowlists, skipped, error_lines) = Default::default();
        Self { translator, rules, allow_entries, allowlists, skipped, error_lines }
    }

    fn add_list(&mut self, list: &'a EntryList) {
        let translate_entry = |entry: &'a Entry| Some((entry.text.as_str(), self.translate_entry(list, entry)?));
        let entries: Vec<_> = list.entries.iter().filter_map(translate_entry).collect();
        let destination = match list.kind {
            ListKind::Allow => return self.allow_entries.get_or_insert_default().extend(entries),
            ListKind::OnlyAllow => {
                return self.allowlists.push(entries.into_iter().flat_map(|(_, rules)| rules).collect());
            }
            ListKind::Ask => &mut self.rules.ask_tools,
            ListKind::AdditionalDirectories => &mut self.rules.additional_directories,
            ListKind::Deny | ListKind::DeniedReadPaths | ListKind::DeniedWritePaths | ListKind::DeniedDomains => {
                &mut self.rules.disallowed_tools
            }
            ListKind::SandboxAllowances | ListKind::SandboxSwitch | ListKind::Unknown => return,
        };
        destination.extend(entries.into_iter().flat_map(|(_, rules)| rules));
    }

    /// Returns `None` after it records the entry in `skipped` or `error_lines`.
    fn translate_entry(&mut self, list: &EntryList, entry: &Entry) -> Option<Vec<String>> {
        let (text, translator) = (entry.text.as_str(), &self.translator);
        let is_restriction =
            !matches!(list.kind, ListKind::Allow | ListKind::OnlyAllow | ListKind::AdditionalDirectories);
        let translation = match list.kind {
            ListKind::SandboxAllowances => return self.skip_entry(text, SkipReason::SandboxAllowance(&list.key_path)),
            ListKind::SandboxSwitch => return self.skip_entry(text, SkipReason::SandboxSwitch(&list.key_path)),
            ListKind::Unknown => return self.skip_entry(text, SkipReason::UnknownKey(&list.key_path)),
            _ if !entry.is_string => {
                Err(EntryError::Syntax(RuleSyntaxError::new(RuleErrorKind::NotAString, GENERAL_FORM)))
            }
            _ if text.trim().is_empty() => return self.skip_entry(text, SkipReason::Empty),
            _ if is_comment_entry(text) => return self.skip_entry(text, SkipReason::Comment),
            _ if is_restriction && is_negation(text) => return self.skip_entry(text, SkipReason::Negation),
            ListKind::Allow if has_unanchored_wildcard(text) => {
                return self.skip_entry(text, SkipReason::UnanchoredWildcard);
            }
            ListKind::Allow => translator.translate_allow_rule(text),
            ListKind::OnlyAllow => translator.translate_allowlist_rule(text),
            ListKind::Ask | ListKind::Deny => translator.translate_restriction(text),
            ListKind::DeniedReadPaths => translator.translate_denied_path("Read", text),
            ListKind::DeniedWritePaths => translator.translate_denied_path("Edit", text),
            ListKind::DeniedDomains => translator.translate_denied_domain(text),
            ListKind::AdditionalDirectories => Ok(vec![translator.scope.translate_directory(text.trim())]),
        };
        let error = match translation {
            Ok(rules) => return Some(rules),
            Err(error) => error,
        };
        // Skipping an allow rule is safe. In `onlyAllow`, `account(…)` is a restriction, so skipping it is not.
        if is_restriction || (list.kind == ListKind::OnlyAllow && matches!(error, EntryError::NotToolCall(_))) {
            self.error_lines.push(error.format_message(&list.key_path, text));
            return None;
        }
        self.skip_entry(text, error)
    }

    fn skip_entry<T>(&mut self, text: &str, reason: impl ToString) -> Option<T> {
        self.skipped.push(SkippedEntry { rule: text.to_owned(), reason: reason.to_string() });
        None
    }

    fn into_permissions(mut self, default_mode: Option<DefaultMode>) -> Result<Permissions, FileError> {
        let environment = self.translator.environment;
        let mut allowed = self.combine_allow_lists()?;
        if default_mode.is_some() {
            allowed.get_or_insert_default();
        }
        // The documentation of Cortex Code contradicts itself on `onlyAllow` with `defaultMode: "allow"`, which is the
        // default. The stricter statement applies: unlisted calls are blocked.
        let mut permitted_lists = self.allowlists;
        match default_mode {
            Some(DefaultMode::Ask) => permitted_lists.clear(),
            Some(DefaultMode::Deny) if permitted_lists.is_empty() => {
                permitted_lists.push(allowed.iter().flatten().chain(&self.rules.ask_tools).cloned().collect());
            }
            _ => {}
        }
        for permitted_rules in &permitted_lists {
            self.rules.disallowed_tools.extend(Allowlist::new(permitted_rules, environment).build_denials());
        }
        self.rules.allowed_tools = allowed;
        Ok(Permissions { rules: self.rules, skipped: self.skipped })
    }

    /// Returns the intersection of the allow rules and every `onlyAllow` list, or `None` if the file has neither.
    fn combine_allow_lists(&mut self) -> Result<Option<Vec<String>>, FileError> {
        let environment = self.translator.environment;
        let allow_entries = self.allow_entries.take();
        let allow_rules =
            allow_entries.as_ref().map(|entries| entries.iter().flat_map(|(_, rules)| rules.clone()).collect());
        if self.allowlists.is_empty() {
            return Ok(allow_rules);
        }
        let mut lists = allow_rules.into_iter().chain(self.allowlists.clone());
        let first_list = lists.next().unwrap_or_default();
        let mut allowed = lists.try_fold(first_list, |left: Vec<String>, right| {
            Allowlist::new(&left, environment).intersect_rules(&Allowlist::new(&right, environment))
        })?;
        let mut included_rules = HashSet::new();
        allowed.retain(|rule| included_rules.insert(rule.clone()));
        for (text, rules) in allow_entries.into_iter().flatten() {
            if !rules.iter().any(|rule| included_rules.contains(rule)) {
                self.skip_entry::<()>(text, SkipReason::OutsideAllowlist);
            }
        }
        // In `onlyAllow`, a wildcard such as `*` lifts the bound but approves nothing.
        for rule in allowed.extract_if(.., |rule| has_unanchored_wildcard(rule)) {
            self.skip_entry::<()>(&rule, SkipReason::UnanchoredWildcard);
        }
        Ok(Some(allowed))
    }
}
