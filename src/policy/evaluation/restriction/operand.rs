//! Compares an operand or option value of a deny or ask rule with one field of a command.

use crate::policy::analysis::shell::{CommandAnalysis, Expansion, Field};
use crate::policy::base::limits::{MAX_COMPARED_VALUES, OPERAND_PATH_BYTES_PER_STEP, OPERAND_PATH_COST};
use crate::policy::base::{Match, wildcard};
use crate::policy::fs::{FileSystemCache, normalize_path};
use crate::policy::rules::shell::OperandPattern;

pub fn match_field_text(pattern: &OperandPattern, field: &Field, ignores_case: bool) -> Match {
    let word = &pattern.word;
    let matches_text = |text: &str| {
        // `db` matches `db:drop`, `http` matches `http://a`, and `prisma` matches `prisma@2`.
        let has_qualifier = text.strip_prefix(&word.text).is_some_and(|rest| rest.starts_with([':', '@']));
        word.matches_text(text) || has_qualifier || (ignores_case && word.text.eq_ignore_ascii_case(text))
    };
    match field.get_possible_texts() {
        _ if field.is_literal() => Match::from_bool(matches_text(&field.text)),
        Some(texts) => {
            Match::from_possibility(texts.iter().any(|text| matches_text(text)) || field.may_expand_to(&word.text))
        }
        None if word.has_wildcard => {
            let (rule_prefix, field_prefix) = (word.get_literal_prefix(), field.get_literal_prefix());
            let has_common_prefix = rule_prefix.starts_with(field_prefix) || field_prefix.starts_with(rule_prefix);
            Match::from_possibility(has_common_prefix || field.expansion == Expansion::Split)
        }
        None => Match::from_possibility(field.may_expand_to(&word.text) || matches_text(field.get_literal_prefix())),
    }
}

/// Compares both as paths, with `field` relative to each directory that `command` can run in.
pub fn match_field_path(
    pattern: &OperandPattern,
    field: &Field,
    command: &CommandAnalysis,
    fs_cache: &FileSystemCache,
) -> Match {
    let Some(texts) = field.get_possible_texts() else { return Match::No };
    // `x/*` is equivalent to `x`.
    let is_directory = |prefix: &&str| field.is_glob() && (prefix.is_empty() || prefix.ends_with('/'));
    let globbed_directory = field.text.strip_suffix('*').filter(is_directory);
    let mut result = Match::from_possibility(texts.len() > MAX_COMPARED_VALUES && !field.is_glob());
    for text in texts.iter().take(MAX_COMPARED_VALUES).map(String::as_str).chain(globbed_directory) {
        for directory in command.directories.iter() {
            let Some(directory) = directory.as_deref().or(text.starts_with('/').then_some("")) else {
                result = result.max(Match::from_possibility(pattern.absolute_pattern.ends_with(&normalize_path(text))));
                continue;
            };
            let path = fs_cache.environment.join_path(directory, text);
            if fs_cache.consume_budget(OPERAND_PATH_COST + path.len() / OPERAND_PATH_BYTES_PER_STEP).is_none() {
                return Match::Maybe;
            }
            if wildcard::matches_text(&pattern.absolute_pattern, &normalize_path(&path)) {
                return if field.is_literal() && command.directories.len() == 1 { Match::Yes } else { Match::Maybe };
            }
            let is_same_file =
                field.is_literal() && pattern.real_path.is_some() && fs_cache.resolve_path(&path) == pattern.real_path;
            result = result.max(Match::from_possibility(is_same_file));
        }
    }
    result
}
