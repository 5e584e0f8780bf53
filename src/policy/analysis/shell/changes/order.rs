//! The partial order in which the commands and redirects of a script run.

use crate::policy::analysis::shell::script::ScriptAnalysis;
use crate::policy::syntax::shell::ControlOperator;

/// A command, or a file that the shell itself opens, by its index in `ScriptAnalysis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Actor {
    Command(usize),
    Redirect(usize),
}

/// Divides a script into phases, each of which ends before the next starts. A pipeline or a compound command at the
/// top level is one phase, within which the order is unknown.
#[derive(Default)]
pub struct ExecutionOrder {
    /// The numbers of commands and of redirects at the end of each phase.
    boundaries: Vec<(usize, usize)>,
    /// The length of `boundaries` at the start of the current pipeline.
    pipeline_start: usize,
    is_in_pipeline: bool,
    /// A background job, a function or nested source can run at any time.
    pub is_unknown: bool,
}

impl ExecutionOrder {
    pub fn record_operator(&mut self, operator: ControlOperator, is_top_level: bool, analysis: &ScriptAnalysis) {
        match operator {
            ControlOperator::Background => self.is_unknown = true,
            _ if !is_top_level => {}
            ControlOperator::Pipe | ControlOperator::PipeWithErrors => {
                self.boundaries.truncate(self.pipeline_start);
                self.is_in_pipeline = true;
            }
            ControlOperator::Sequence | ControlOperator::And | ControlOperator::Or => {
                self.is_in_pipeline = false;
                self.end_phase(analysis);
                self.pipeline_start = self.boundaries.len();
            }
        }
    }

    /// Has no effect inside a pipeline.
    pub fn end_phase(&mut self, analysis: &ScriptAnalysis) {
        if !self.is_in_pipeline {
            self.boundaries.push((analysis.commands.len(), analysis.redirects.len()));
        }
    }

    pub fn get_phase(&self, actor: Actor) -> usize {
        match actor {
            _ if self.is_unknown => 0,
            Actor::Command(index) => self.boundaries.partition_point(|&(command_count, _)| command_count <= index),
            Actor::Redirect(index) => self.boundaries.partition_point(|&(_, redirect_count)| redirect_count <= index),
        }
    }
}
