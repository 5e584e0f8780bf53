//! The abstract state of the shell at one point in a script.

use std::rc::Rc;

use super::directories::{Directories, collect_directories};
use super::value::Value;
use crate::policy::base::limits::MAX_TRACKED_VARIABLES;

#[derive(Clone, Debug)]
pub struct ShellState {
    pub directories: Directories,
    /// The variables that the script sets on every path to this point. Any other can hold a secret from the environment.
    variables: Rc<Vec<(Rc<str>, Value)>>,
}

impl ShellState {
    pub fn new(directories: Directories) -> Self {
        Self { directories, variables: Rc::default() }
    }

    pub fn get_variable(&self, name: &str) -> Option<&Value> {
        self.variables.iter().find(|(key, _)| **key == *name).map(|(_, value)| value)
    }

    pub fn set_variable(&mut self, name: &str, value: Value) {
        let variables = Rc::make_mut(&mut self.variables);
        match variables.iter().position(|(key, _)| **key == *name) {
            Some(index) => variables[index].1 = value,
            None if variables.len() < MAX_TRACKED_VARIABLES => variables.push((name.into(), value)),
            None => {}
        }
    }

    /// Sets every tracked variable to `Value::Unknown`.
    pub fn invalidate_variables(&mut self) {
        Rc::make_mut(&mut self.variables).iter_mut().for_each(|(_, value)| *value = Value::Unknown);
    }

    pub fn add_unknown_directory(&mut self) {
        self.directories = collect_directories(self.directories.iter().cloned().chain([None]));
    }

    /// Compares by pointer, so equal states can be reported as different.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.directories, &other.directories) && Rc::ptr_eq(&self.variables, &other.variables)
    }

    /// A state that includes both `self` and `other`.
    pub fn merge_with(&self, other: &Self) -> Self {
        let mut merged = self.clone();
        if !Rc::ptr_eq(&self.directories, &other.directories) {
            merged.directories = collect_directories(self.directories.iter().chain(other.directories.iter()).cloned());
        }
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            let merge_variable = |(index, (name, value)): (usize, &(Rc<str>, Value))| {
                let entry_at_index = other.variables.get(index).filter(|(other_name, _)| Rc::ptr_eq(name, other_name));
                let other_value = entry_at_index.map(|(_, value)| value).or_else(|| other.get_variable(name))?;
                Some((Rc::clone(name), value.merge_with(other_value)))
            };
            merged.variables = Rc::new(self.variables.iter().enumerate().filter_map(merge_variable).collect());
        }
        merged
    }
}
