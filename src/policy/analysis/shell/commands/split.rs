//! `split` and `csplit`, which write a series of files with generated names.

use super::analyzer::CommandAnalyzer;
use crate::policy::analysis::shell::field::Field;
use crate::policy::analysis::shell::parsed_command::ParsedCommand;
use crate::policy::analysis::shell::paths::{PathResolver, create_unnamed_access};
use crate::policy::analysis::shell::writes::{resolve_unknown_tree, resolve_with_effect};
use crate::policy::fs::{AccessKind, FileAccess, FileKind, WriteEffect};

pub struct Split {
    pub default_prefix: &'static str,
    pub first_counter: &'static str,
}

impl CommandAnalyzer for Split {
    fn find_command_accesses(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Vec<FileAccess> {
        self.find_writes(command, resolver).unwrap_or_else(|| vec![create_unnamed_access(AccessKind::Write)])
    }
}

impl Split {
    /// Returns `None` if the directory of the output is unknown.
    fn find_writes(&self, command: &ParsedCommand, resolver: &mut PathResolver) -> Option<Vec<FileAccess>> {
        let (arguments, fs_cache) = (&command.arguments, resolver.fs_cache);
        let prefix_option = command.find_option_value("--prefix");
        let prefix = match arguments.spec.find_option("--prefix") {
            Some(_) => prefix_option.as_deref(),
            None => command.iter_operand_fields().skip(1).last(),
        };
        let prefix =
            prefix.map_or(Some(self.default_prefix), |field| field.get_single_text().filter(|_| !field.has_tilde))?;
        let suffix = command.find_option_value("--additional-suffix");
        let suffix = suffix.as_deref().map_or(Some(""), Field::get_single_text)?;
        let format = command.find_option_value("--suffix-format");
        if arguments.first_dynamic_index.is_some()
            || format.as_ref().is_some_and(|it| !it.is_literal() || it.text.contains('/'))
        {
            return None;
        }
        let (directory, name_prefix) = prefix.split_at(prefix.rfind('/').map_or(0, |offset| offset + 1));
        let directory = Field::from_literal(if directory.is_empty() { "./" } else { directory });
        // A generated name can complete a protected one, as in `split -a 1 a .gi`.
        if name_prefix.starts_with('.') || (name_prefix.is_empty() && format.is_some()) {
            return None;
        }
        if format.is_some() {
            return Some(resolve_unknown_tree(&directory, resolver));
        }
        let effect = WriteEffect::Series { prefix: name_prefix.to_owned(), suffix: suffix.to_owned() };
        let mut names = vec![[name_prefix, self.first_counter, suffix].concat()];
        // An existing file of the series can be protected, or a symlink.
        for access in resolver.resolve_field(&directory, AccessKind::Metadata, None) {
            let real_path = access.resolve_path(fs_cache).real_paths.first()?;
            let entries =
                fs_cache.read_directory(real_path)?.into_iter().filter(|(_, kind)| *kind != FileKind::Directory);
            names.extend(entries.map(|(name, _)| name).filter(|name| effect.can_generate_name(name)));
        }
        let resolve_name = |name: &String| {
            resolve_with_effect(
                &Field::from_literal(&[&directory.text, name.as_str()].concat()),
                effect.clone(),
                None,
                resolver,
            )
        };
        let mut accesses: Vec<_> = names.iter().flat_map(resolve_name).collect();
        accesses.iter_mut().for_each(|access| access.is_certain = false);
        Some(accesses)
    }
}
