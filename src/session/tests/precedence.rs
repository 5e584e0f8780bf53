//! Tests `decide_call` on every combination of `DecisionFacts`. Each test asserts one property independently of the
//! table.

use crate::options::Mode;
use crate::policy::PlanModeClass;
use crate::session::approval::precedence::*;

fn generate_all_facts() -> impl Iterator<Item = DecisionFacts> {
    fn take_digit<T: Copy, const N: usize>(remainder: &mut usize, choices: [T; N]) -> T {
        let choice = choices[*remainder % N];
        *remainder /= N;
        choice
    }

    let impacts =
        [PlanModeClass::ReadOnly, PlanModeClass::Unknown, PlanModeClass::MayWrite, PlanModeClass::ChangesData]
            .map(Some);
    // Decodes a counter as a mixed-radix number with one digit per field. A non-zero remainder ends the sequence.
    (0..).map_while(move |mut remainder| {
        let digits = &mut remainder;
        let facts = DecisionFacts {
            kind: take_digit(digits, [CallKind::Question, CallKind::Plan, CallKind::EnterPlanMode, CallKind::Other]),
            rules: take_digit(digits, [RuleStatus::Deny, RuleStatus::Ask, RuleStatus::Allow, RuleStatus::Unmatched]),
            hooks: take_digit(
                digits,
                [HookStatus::Block, HookStatus::Ask, HookStatus::Skipped, HookStatus::Allow, HookStatus::NoDecision],
            ),
            approver: take_digit(digits, [None, Some(Approver::Handler), Some(Approver::Hook)]),
            is_already_denied: take_digit(digits, [false, true]),
            is_halted: take_digit(digits, [false, true]),
            is_unlisted: take_digit(digits, [false, true]),
            mode: take_digit(digits, [Mode::Bypass, Mode::AutoAcceptPlans, Mode::Default, Mode::Plan]),
            planning: take_digit(digits, [None, impacts[0], impacts[1], impacts[2], impacts[3]]),
            has_plan_handler: take_digit(digits, [false, true]),
            cli: take_digit(
                digits,
                [
                    CliFallback::WillAsk,
                    CliFallback::DecidesItself,
                    CliFallback::AsksPromptTool,
                    CliFallback::NeedsDecision,
                ],
            ),
        };
        (remainder == 0).then_some(facts)
    })
}

fn needs_answer(facts: &DecisionFacts) -> bool {
    matches!(facts.kind, CallKind::Question | CallKind::Plan)
}

fn must_deny(facts: &DecisionFacts) -> bool {
    let is_forbidden =
        !needs_answer(facts) && (facts.is_unlisted || facts.planning == Some(PlanModeClass::ChangesData));
    facts.is_already_denied
        || facts.is_halted
        || facts.rules == RuleStatus::Deny
        || facts.hooks == HookStatus::Block
        || is_forbidden
}

fn needs_handler(facts: &DecisionFacts) -> bool {
    facts.rules == RuleStatus::Ask || matches!(facts.hooks, HookStatus::Ask | HookStatus::Skipped)
}

fn assert_for_all_facts(holds_property: impl Fn(&DecisionFacts, Decision) -> bool) {
    let mut count = 0;
    for facts in generate_all_facts() {
        assert!(holds_property(&facts, decide_call(&facts)), "{facts:?} gave {:?}", decide_call(&facts));
        count += 1;
    }
    assert_eq!(count, 307_200);
}

#[test]
fn denies_exactly_the_restricted_calls() {
    assert_for_all_facts(|facts, decision| matches!(decision, Decision::Deny(_)) == must_deny(facts));
}

#[test]
fn reports_correct_allow_source() {
    assert_for_all_facts(|facts, decision| match decision {
        Decision::Allow(AllowSource::Approver) => facts.approver.is_some(),
        Decision::Allow(AllowSource::Hook) => facts.hooks == HookStatus::Allow,
        Decision::Allow(AllowSource::Rule) => facts.rules == RuleStatus::Allow,
        Decision::Allow(AllowSource::Mode) => match facts.kind {
            CallKind::Plan => {
                facts.mode == Mode::AutoAcceptPlans || (facts.mode == Mode::Bypass && !facts.has_plan_handler)
            }
            CallKind::EnterPlanMode => matches!(facts.mode, Mode::AutoAcceptPlans | Mode::Bypass),
            CallKind::Other => facts.mode == Mode::Bypass,
            CallKind::Question => false,
        },
        _ => true,
    });
}

#[test]
fn asks_handler_when_rule_or_hook_requires_it() {
    assert_for_all_facts(|facts, decision| {
        let is_undecided = !must_deny(facts) && !needs_answer(facts) && facts.approver != Some(Approver::Handler);
        !(is_undecided && needs_handler(facts)) || matches!(decision, Decision::Ask(cause) if cause.requires_handler())
    });
}

#[test]
fn never_allows_question_or_plan_by_rule_or_hook() {
    assert_for_all_facts(|facts, decision| match decision {
        Decision::Allow(AllowSource::Approver) if needs_answer(facts) => facts.approver == Some(Approver::Handler),
        Decision::Allow(AllowSource::Rule | AllowSource::Hook) => !needs_answer(facts),
        _ => true,
    });
}

#[test]
fn allows_only_reads_automatically_in_plan_mode() {
    assert_for_all_facts(|facts, decision| {
        let is_automatic_allow =
            matches!(decision, Decision::Allow(AllowSource::Rule | AllowSource::Hook | AllowSource::Mode));
        !is_automatic_allow
            || needs_answer(facts)
            || facts.planning.is_none_or(|plan_mode_class| plan_mode_class == PlanModeClass::ReadOnly)
    });
}

#[test]
fn defers_only_when_cli_asks_or_may_decide() {
    assert_for_all_facts(|facts, decision| match (decision, facts.cli) {
        (Decision::DeferToCli, CliFallback::DecidesItself) => {
            needs_answer(facts) || facts.planning != Some(PlanModeClass::MayWrite)
        }
        (Decision::DeferToCli, cli) => cli == CliFallback::WillAsk,
        _ => true,
    });
}

#[test]
fn never_allows_by_rule_or_mode_for_prompt_tool() {
    assert_for_all_facts(|facts, decision| {
        facts.cli != CliFallback::AsksPromptTool
            || !matches!(decision, Decision::Allow(allow_source) if allow_source != AllowSource::Approver)
    });
}

#[test]
fn never_asks_about_approved_or_allowed_call() {
    assert_for_all_facts(|facts, decision| {
        let is_automatable = !needs_answer(facts) && !needs_handler(facts);
        let is_allowed =
            facts.rules == RuleStatus::Allow || facts.hooks == HookStatus::Allow || facts.mode == Mode::Bypass;
        let may_skip =
            facts.cli != CliFallback::AsksPromptTool && matches!(facts.planning, None | Some(PlanModeClass::ReadOnly));
        let is_decided = facts.approver == Some(Approver::Handler)
            || (is_automatable && (facts.approver.is_some() || (is_allowed && may_skip)));
        !is_decided || !matches!(decision, Decision::Ask(_))
    });
}
