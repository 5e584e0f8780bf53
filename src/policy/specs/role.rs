//! The roles of operands and option values.

use super::keyword::declare_keywords;

declare_keywords! {
    /// How a program interprets an operand or an option's value.
    ArgumentRole {
        Text = "text",
        /// A first operand that an option with `replaces-pattern` can supply instead, as `grep -e` does.
        Pattern = "pattern",
        /// With this operand the command mutates state, unless it has an option with `query`.
        Mutation = "mutation",

        /// A file whose contents can be printed.
        Read = "read",
        /// A file that is read, but whose contents are not printed.
        ReadWithoutOutput = "read-without-output",
        /// A path of which only names, sizes and timestamps are printed.
        Metadata = "metadata",
        Write = "write",
        /// A path that is read and then removed, including its descendants.
        Move = "move",
        /// A file to write, or a directory into which the other operands are written.
        Destination = "destination",
        /// A possible path, which can be read or written.
        Path = "path",
        /// The working directory of the program.
        Directory = "directory",

        /// A glob that selects files by name.
        NameGlob = "name-glob",
        /// A regular expression that selects files by name.
        NameRegex = "name-regex",
        /// A file name extension that selects files.
        Extension = "extension",

        Url = "url",
        /// A request body in which `@file` denotes the contents of a file.
        Data = "data",

        /// The first field of a nested command, which extends to the last field.
        Command = "command",
        /// Like `Command`, but the first field is a package that can have a version, as in `prisma@latest`.
        Package = "package",
        /// This field and all later ones are joined with spaces and passed to a shell.
        JoinedSource = "joined-source",
        /// Source for a POSIX shell.
        ShellSource = "shell-source",
        /// Source in a language that is not analyzed.
        Code = "code",

        // The program's `CommandAnalyzer` interprets the remaining roles.

        /// Source in the program's own language, such as a `sed` script.
        Script = "script",
        /// A configuration entry, as `name=value`.
        Setting = "setting",
        /// A Git revision or pathspec.
        Revision = "revision",
        /// A Git pathspec whose files are written.
        WritePathspec = "write-pathspec",
        /// A Git format or sort key for commits or refs.
        GitFormat = "git-format",
        /// The `range:file` value of `git log -L`.
        LineRange = "line-range",
        /// A target or a variable assignment of `make` or a similar task runner.
        MakeTarget = "make-target",
        Sql = "sql",
        SqlFile = "sql-file",
        /// A database name, which can also be a connection string.
        Database = "database",
    }
}

impl ArgumentRole {
    /// Whether an operand with this role is the first field of a nested command.
    pub fn starts_command(self) -> bool {
        matches!(self, Self::Command | Self::Package | Self::JoinedSource)
    }

    pub fn reads_contents(self) -> bool {
        matches!(self, Self::Read | Self::ReadWithoutOutput)
    }
}
