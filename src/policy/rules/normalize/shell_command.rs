//! Equivalent forms of one parsed command of a `Bash(…)` deny or ask pattern.

use crate::policy::base::wildcard;
use crate::policy::fs::{Environment, strip_directory_prefix};
use crate::policy::rules::shell_word::{ParsedPattern, RuleCommand, RuleWord, parse_pattern};

/// Each entry is the first words of a command, and continuations that are equivalent to each other.
const SYNONYMS: [(&str, &[&str]); 9] = [
    ("git branch", &["-D", "-d -f"]),
    ("git branch", &["-M", "-m -f"]),
    ("kill", SIGKILL_OPTIONS),
    ("pkill", SIGKILL_OPTIONS),
    ("killall", SIGKILL_OPTIONS),
    ("docker", &["rm", "container rm"]),
    ("docker", &["rmi", "image rm"]),
    ("docker", &["run", "container run"]),
    ("docker", &["exec", "container exec"]),
];
const SIGKILL_OPTIONS: &[&str] =
    &["-9", "-KILL", "-SIGKILL", "-s KILL", "-s SIGKILL", "-s 9", "--signal KILL", "--signal 9"];
/// Each entry is a prefix in a rule, and a prefix that can replace it. The first that matches applies.
const REWRITES: [(&str, &str); 7] = [
    ("pnpm run", "pnpm"),
    ("yarn run", "yarn"),
    ("bun run", "bun"),
    ("pnpm", "pnpm run"),
    ("yarn", "yarn run"),
    ("bun", "bun run"),
    ("docker-compose", "docker compose"),
];
/// Programs whose subcommands never contain a colon, unlike `rails db:drop`.
const PROGRAMS_WITHOUT_COLON_SUBCOMMANDS: [&str; 1] = ["git"];

/// The result starts with `command` itself.
pub fn normalize_command(command: &RuleCommand, environment: &Environment) -> Vec<RuleCommand> {
    let words = &command.words[..];
    let variants = [words.to_vec()]
        .into_iter()
        .chain(split_at_colon(words, environment))
        .chain(substitute_host_home(words, environment))
        .chain(rewrite_prefix(words))
        .chain(iter_synonyms(words));
    variants
        .filter(|variant| variant.len() > 1 || variant[0].text == words[0].text)
        .map(|words| RuleCommand { assignments: command.assignments.clone(), words })
        .collect()
}

/// Rewrites `command:rm`, `rm:-rf` and `git push:main`, which have a colon in place of a space.
fn split_at_colon(words: &[RuleWord], environment: &Environment) -> Option<Vec<RuleWord>> {
    let index = words.iter().take(2).position(|word| word.text.contains(':') && !word.text.contains("://"))?;
    if index > 0 && !PROGRAMS_WITHOUT_COLON_SUBCOMMANDS.contains(&words[0].text.as_str()) {
        return None;
    }
    let text = words[index].text.replacen(':', " ", 1);
    let commands = match parse_pattern(text.strip_prefix("command ").unwrap_or(&text), environment) {
        Ok(ParsedPattern::Commands(commands)) => commands,
        _ => Vec::new(),
    };
    let split_words = commands.into_iter().flat_map(|command| command.words);
    let following_words = words[index + 1..].iter().cloned().chain([RuleWord::new_wildcard()]);
    Some(words[..index].iter().cloned().chain(split_words).chain(following_words).collect())
}

/// The parser expands `~` to the agent's home directory. In a restriction it also refers to the host's.
fn substitute_host_home(words: &[RuleWord], environment: &Environment) -> Option<Vec<RuleWord>> {
    let (agent_home, host_home) = (environment.get_home_directory()?, environment.get_host_home_directory()?);
    let substitute_home = |word: &RuleWord| {
        if strip_directory_prefix(agent_home, &word.text).is_none() {
            return word.clone();
        }
        let rest = word.skip_bytes(agent_home.len());
        RuleWord {
            text: format!("{host_home}{}", rest.text),
            pattern: wildcard::escape_literal(host_home) + &rest.pattern,
            ..rest
        }
    };
    words.iter().any(|word| word.text.starts_with(agent_home)).then(|| words.iter().map(substitute_home).collect())
}

fn rewrite_prefix(words: &[RuleWord]) -> Option<Vec<RuleWord>> {
    REWRITES.iter().find_map(|(prefix, replacement)| {
        let rest = strip_words(words, prefix.split(' '))?;
        // `pnpm` alone already matches `pnpm run`, and `pnpm run` alone must not match every `pnpm` command.
        let is_same_program = replacement.split(' ').next() == prefix.split(' ').next();
        (!rest.is_empty() || !is_same_program).then(|| prepend_words(replacement.split(' '), rest))
    })
}

fn iter_synonyms(words: &[RuleWord]) -> impl Iterator<Item = Vec<RuleWord>> {
    SYNONYMS.into_iter().flat_map(move |(prefix, continuations)| {
        let iter_words = move |continuation: &'static str| prefix.split(' ').chain(continuation.split(' '));
        let rest = continuations.iter().find_map(|continuation| strip_words(words, iter_words(continuation)));
        continuations.iter().filter_map(move |continuation| Some(prepend_words(iter_words(continuation), rest?)))
    })
}

fn strip_words<'w, 'p>(words: &'w [RuleWord], mut prefix: impl Iterator<Item = &'p str>) -> Option<&'w [RuleWord]> {
    prefix.try_fold(words, |words, text| {
        words.split_first().filter(|(first, _)| first.text == text).map(|(_, rest)| rest)
    })
}

fn prepend_words<'p>(prefix: impl Iterator<Item = &'p str>, rest: &[RuleWord]) -> Vec<RuleWord> {
    prefix.map(RuleWord::from_literal).chain(rest.iter().cloned()).collect()
}
