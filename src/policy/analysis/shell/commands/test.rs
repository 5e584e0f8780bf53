//! `test` and `[`, and the operators that they share with `[[ … ]]`.

use super::analyzer::CommandAnalyzer;
use super::arithmetic::{is_numeric_field, may_shift_arguments};
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::PathResolver;
use crate::policy::base::NotReadOnlyReason;
use crate::policy::fs::{AccessKind, FileAccess};

const NUMERIC_COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
const FILE_COMPARISONS: [&str; 3] = ["-nt", "-ot", "-ef"];
const VARIABLE_TESTS: [&str; 2] = ["-v", "-R"];

pub struct Test;

impl CommandAnalyzer for Test {
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        let fields = &command.fields;
        let file_indexes = (1..fields.len()).filter(|&index| is_file_test_operand(fields, index));
        file_indexes.flat_map(|index| resolver.resolve_field(&fields[index], AccessKind::Metadata, None)).collect()
    }

    fn find_arithmetic_operands<'a>(&self, command: &'a ParsedCommand) -> Vec<&'a Field> {
        let is_evaluated = |operand: &Field| {
            may_shift_arguments(operand) || !(is_numeric_field(operand) || operand.equals_literal("]"))
        };
        let pairs = command.fields.windows(2).filter(|pair| pair[0].equals_literal("-t") && is_evaluated(&pair[1]));
        pairs.map(|pair| &pair[1]).collect()
    }

    /// `test -v 'a[$(x)]'` executes `x`, as `-t` does in zsh. A field that can be either must not be in an operator position.
    fn validate_read_only(&self, command: &ParsedCommand) -> Result<(), NotReadOnlyReason> {
        let fields = &command.fields;
        let has_closing_bracket = fields.len() > 1 && fields[0].equals_literal("[");
        let operands = &fields[1..fields.len() - usize::from(has_closing_bracket)];
        for (index, operand) in operands.iter().enumerate() {
            let is_value = !operand.may_split() && operands.get(index + 1).is_none_or(is_binary_operator);
            if is_variable_test(operand)
                || (!is_value && VARIABLE_TESTS.iter().chain(&["-t"]).any(|test| operand.may_expand_to(test)))
            {
                return Err(NotReadOnlyReason::VariableTest(operand.into()));
            }
        }
        Ok(())
    }
}

fn is_binary_operator(field: &Field) -> bool {
    field.is_literal()
        && (matches!(field.text.as_str(), "=" | "==" | "!=" | "-a" | "-o") || is_numeric_comparison(field))
}

pub fn is_numeric_comparison(field: &Field) -> bool {
    NUMERIC_COMPARISONS.contains(&field.text.as_str())
}

pub fn is_variable_test(field: &Field) -> bool {
    VARIABLE_TESTS.iter().any(|test| field.equals_literal(test))
}

pub fn is_file_test_operand(fields: &[Field], index: usize) -> bool {
    let is_comparison = |field: &Field| FILE_COMPARISONS.contains(&field.text.as_str());
    let is_unary_test =
        |field: &Field| matches!(field.text.as_bytes(), [b'-', letter] if b"bcdefghkprsuwxGLNOS".contains(letter));
    fields[..index].last().is_some_and(|previous| is_unary_test(previous) || is_comparison(previous))
        || fields.get(index + 1).is_some_and(is_comparison)
}
