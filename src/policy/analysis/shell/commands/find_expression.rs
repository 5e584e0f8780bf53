//! Parses the expression of `find`, and evaluates it with three-valued logic.

use super::traversal_options::get_literal_value;
use crate::policy::analysis::shell::arguments::ParsedOption;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::base::Match;
use crate::policy::base::limits::{MAX_FIND_EXPRESSION_DEPTH, MAX_FIND_EXPRESSION_FIELDS};
use crate::policy::specs::Attribute;
use crate::policy::traversal::Glob;

/// Options that precede the roots, and so are not part of the expression.
const LEADING_OPTIONS: [&str; 6] = ["-P", "-H", "-L", "-E", "-x", "-s"];
/// Options that are always true.
const GLOBAL_OPTIONS: [&str; 8] =
    ["-maxdepth", "-mindepth", "-depth", "-xdev", "-noleaf", "-daystart", "-follow", "-true"];
/// Actions other than `-exec`, with which `find` has no implicit `-print`.
const OUTPUT_ACTIONS: [&str; 9] =
    ["-print", "-print0", "-printf", "-ls", "-fprint", "-fprint0", "-fprintf", "-fls", "-delete"];

#[derive(Debug)]
pub enum Expression {
    Any(Vec<Expression>),
    All(Vec<Expression>),
    Not(Box<Expression>),
    Test(Test),
    Prune,
    /// Prints the path or passes it to a command. The value is the action's own result.
    Action(Match),
    Constant(Match),
}

#[derive(Debug)]
pub enum Test {
    Name(Glob),
    Path(Glob),
    /// The letters of `-type`.
    Kind(String),
}

/// Whether an evaluation reaches an action, and whether it reaches `-prune`.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub acts: Match,
    pub prunes: Match,
}

pub struct ParsedExpression {
    /// It includes the implicit `-print`.
    pub expression: Expression,
    /// The indexes of the fields after which a test applies to an action. `None` if an action is negated.
    pub guard_indexes: Option<Vec<usize>>,
}

#[derive(Clone, Copy)]
enum Token<'a> {
    Operator(&'a str),
    Primary(&'a ParsedOption),
}

struct ExpressionParser<'a> {
    command: &'a ParsedCommand,
    /// Each token with its field index, last first.
    tokens: Vec<(usize, Token<'a>)>,
    action_indexes: Vec<usize>,
    /// The field index of each `-o` outside all parentheses.
    alternative_indexes: Vec<usize>,
}

/// Returns `None` if the expression is malformed, too large, or has a field that is not understood.
pub fn parse_expression(command: &ParsedCommand) -> Option<ParsedExpression> {
    let (fields, arguments) = (&command.fields, &command.arguments);
    if !arguments.is_fully_parsed() || fields.len() > MAX_FIND_EXPRESSION_FIELDS {
        return None;
    }
    let tokens = list_tokens(command);
    let mut parser = ExpressionParser { command, tokens, action_indexes: Vec::new(), alternative_indexes: Vec::new() };
    let expression =
        if parser.tokens.is_empty() { Expression::Constant(Match::Yes) } else { parser.parse_disjunction(0)? };
    if !parser.tokens.is_empty() {
        return None;
    }
    if parser.action_indexes.is_empty() {
        let guard_indexes = parser.alternative_indexes.iter().chain([&fields.len()]).map(|index| index - 1).collect();
        let expression = Expression::All(vec![expression, Expression::Action(Match::Yes)]);
        return Some(ParsedExpression { expression, guard_indexes: Some(guard_indexes) });
    }
    let find_guard_index = |index: &usize| (!matches!(&*fields[index - 1].text, "!" | "-not")).then_some(index - 1);
    Some(ParsedExpression { expression, guard_indexes: parser.action_indexes.iter().map(find_guard_index).collect() })
}

fn list_tokens(command: &ParsedCommand) -> Vec<(usize, Token<'_>)> {
    let (fields, arguments) = (&command.fields, &command.arguments);
    let mut is_value = vec![false; fields.len() + 1];
    let mut tokens = Vec::new();
    for option in &arguments.options {
        if let Some((index, _)) = option.value_position {
            let value_count = option.spec.map_or(1, |spec| spec.value_roles.len());
            is_value.iter_mut().skip(index).take(value_count).for_each(|flag| *flag = true);
        }
        let operator = [("-o", "-o"), ("-a", "-a"), ("-not", "!")].into_iter().find(|(name, _)| option.has_name(name));
        if !LEADING_OPTIONS.contains(&option.name.as_str()) {
            tokens.push((option.field_index, operator.map_or(Token::Primary(option), |(_, it)| Token::Operator(it))));
        }
    }
    arguments.nested_ranges.iter().for_each(|range| is_value[range.field_range.clone()].fill(true));
    for (index, field) in fields.iter().enumerate().skip(1).filter(|&(index, _)| !is_value[index]) {
        tokens.extend(matches!(&*field.text, "(" | ")" | "!" | ",").then(|| (index, Token::Operator(&field.text))));
    }
    tokens.sort_unstable_by_key(|&(index, _)| std::cmp::Reverse(index));
    tokens
}

impl ExpressionParser<'_> {
    /// Returns the field index of the next token, and removes that token, if it is `operator`.
    fn take_operator(&mut self, operator: &str) -> Option<usize> {
        self.tokens.pop_if(|(_, token)| matches!(token, Token::Operator(text) if *text == operator)).map(|it| it.0)
    }

    fn parse_disjunction(&mut self, depth: usize) -> Option<Expression> {
        let mut alternatives = vec![self.parse_conjunction(depth)?];
        while let Some(index) = self.take_operator("-o") {
            self.alternative_indexes.extend((depth == 0).then_some(index));
            alternatives.push(self.parse_conjunction(depth)?);
        }
        Some(Expression::Any(alternatives))
    }

    fn parse_conjunction(&mut self, depth: usize) -> Option<Expression> {
        let mut terms = vec![self.parse_term(depth)?];
        while !matches!(self.tokens.last(), None | Some((_, Token::Operator("-o" | ")")))) {
            self.take_operator("-a");
            terms.push(self.parse_term(depth)?);
        }
        Some(Expression::All(terms))
    }

    fn parse_term(&mut self, depth: usize) -> Option<Expression> {
        match self.tokens.pop().filter(|_| depth < MAX_FIND_EXPRESSION_DEPTH)?.1 {
            Token::Operator("!") => Some(Expression::Not(Box::new(self.parse_term(depth + 1)?))),
            Token::Operator("(") => self.parse_disjunction(depth + 1).filter(|_| self.take_operator(")").is_some()),
            Token::Operator(_) => None,
            Token::Primary(option) => Some(self.parse_primary(option)),
        }
    }

    fn parse_primary(&mut self, option: &ParsedOption) -> Expression {
        let has_any_name = |names: &[&str]| names.iter().any(|name| option.has_name(name));
        let is_command = option.has_attribute(Attribute::TerminatedCommand);
        if is_command || has_any_name(&OUTPUT_ACTIONS) {
            self.action_indexes.push(option.field_index);
            return Expression::Action(if is_command { Match::Maybe } else { Match::Yes });
        }
        let ignores_case = has_any_name(&["-iname", "-ipath"]);
        match get_literal_value(option, &self.command.fields) {
            _ if option.has_name("-prune") => Expression::Prune,
            _ if has_any_name(&GLOBAL_OPTIONS) => Expression::Constant(Match::Yes),
            Some(glob) if has_any_name(&["-name", "-iname"]) => {
                Expression::Test(Test::Name(Glob::new(&glob, ignores_case)))
            }
            Some(glob) if has_any_name(&["-path", "-ipath"]) => {
                Expression::Test(Test::Path(Glob::new(&glob, ignores_case)))
            }
            Some(letters) if option.has_name("-type") => Expression::Test(Test::Kind(letters)),
            _ => Expression::Constant(Match::Maybe),
        }
    }
}

impl Expression {
    pub fn evaluate_tests(&self, match_test: &dyn Fn(&Test) -> Match) -> Outcome {
        let mut outcome = Outcome { acts: Match::No, prunes: Match::No };
        self.evaluate_node(Match::Yes, match_test, &mut outcome);
        outcome
    }

    /// `is_reached` is whether `find` evaluates this node. The result is the node's value if it does.
    fn evaluate_node(&self, is_reached: Match, match_test: &dyn Fn(&Test) -> Match, outcome: &mut Outcome) -> Match {
        match self {
            Self::All(terms) => terms.iter().fold(Match::Yes, |value, term| {
                value.and_then(|| term.evaluate_node(is_reached.min(value), match_test, outcome))
            }),
            Self::Any(terms) => terms.iter().fold(Match::No, |value, term| match value {
                Match::Yes => value,
                _ => value.max(term.evaluate_node(is_reached.min(negate_match(value)), match_test, outcome)),
            }),
            Self::Not(term) => negate_match(term.evaluate_node(is_reached, match_test, outcome)),
            Self::Test(test) => match_test(test),
            Self::Prune => {
                outcome.prunes = outcome.prunes.max(is_reached);
                Match::Yes
            }
            Self::Action(value) => {
                outcome.acts = outcome.acts.max(is_reached);
                *value
            }
            Self::Constant(value) => *value,
        }
    }
}

fn negate_match(value: Match) -> Match {
    match value {
        Match::No => Match::Yes,
        Match::Maybe => Match::Maybe,
        Match::Yes => Match::No,
    }
}
