//! Programs that run a package or a module by name.

use super::analyzer::CommandAnalyzer;
use super::nested::NestedForm;
use crate::policy::analysis::shell::arguments::Arguments;
use crate::policy::analysis::shell::field::Field;

/// `python -m` and `coverage run -m`.
pub struct Python;

impl CommandAnalyzer for Python {
    fn rewrite_nested_command(&self, _arguments: &Arguments, mut fields: Vec<Field>) -> NestedForm {
        if let Some(module) = fields.first_mut().filter(|module| module.is_literal()) {
            *module = Field::from_literal(get_package_program(&module.text));
        }
        NestedForm::Command(fields)
    }
}

pub struct Yarn;

impl CommandAnalyzer for Yarn {
    /// The fields after `yarn workspace app` are a Yarn command, such as `run deploy`.
    fn rewrite_nested_command(&self, arguments: &Arguments, mut fields: Vec<Field>) -> NestedForm {
        if matches!(arguments.spec.name, "workspace" | "foreach") {
            fields.insert(0, Field::from_literal("yarn"));
        }
        NestedForm::Command(fields)
    }
}

/// The program that `package` installs, such as `prisma` for `prisma@latest` or `nixpkgs#prisma`.
pub fn get_package_program(package: &str) -> &str {
    let package = package.strip_prefix("nixpkgs#").unwrap_or(package);
    let version_start = package.char_indices().skip(1).find(|(_, c)| "@=<>[~".contains(*c));
    match version_start.map_or(package, |(offset, _)| &package[..offset]).trim_start_matches("npm:") {
        "snowflake-cli" | "snowflake-cli-labs" | "snowflake.cli" | "snowflake.cli._app" => "snow",
        "dbt-core" | "dbt-snowflake" | "dbt.cli.main" => "dbt",
        "aws-cdk" => "cdk",
        "awscli" => "aws",
        "firebase-tools" => "firebase",
        "netlify-cli" => "netlify",
        "typescript" => "tsc",
        name => name,
    }
}
