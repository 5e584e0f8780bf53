//! The attributes of specs and options.

use std::ops::{BitOr, BitOrAssign};

use super::keyword::declare_keywords;

declare_keywords! {
    /// A property of a spec, or of any command that has a given option.
    ///
    /// An attribute documented as "program-level" is read from the program's spec, and applies to all its subcommands.
    Attribute {
        // Classification

        /// The command is read-only if its spec lists all its options, and none of them has a side effect.
        ReadOnly = "read-only",
        /// The program mainly reads, but is not `read-only`. A rule for it covers no file that it writes.
        Reader = "reader",
        /// The option selects a read-only mode of a program that otherwise writes, as `-t` does for `tar`. The command
        /// is read-only if the option precedes its operands, and each option is `read-mode` or `mode-neutral`.
        ReadMode = "read-mode",
        ModeNeutral = "mode-neutral",
        /// No option has a side effect, so unlisted options are read-only too.
        AnyOption = "any-option",
        /// The name denotes a read-only program in `cmd`, PowerShell and Bash on Windows.
        CrossShell = "cross-shell",
        /// Program-level. In PowerShell the name is an alias of a cmdlet with different options.
        PowerShellAlias = "powershell-alias",
        /// The program can execute arbitrary code, so no rule that covers all its uses is suggested.
        Interpreter = "interpreter",
        /// A SQL client, which reads stdin unless an option supplies the SQL.
        SqlClient = "sql-client",
        /// The program is often installed with a version suffix, as in `python3.12`.
        Versioned = "versioned",
        /// Program-level. The program operates on the Git repository of its working directory, never traverses `.git`,
        /// and uses `:` in operands for revisions and pathspecs.
        UsesRepository = "uses-repository",

        // Side effects

        /// The command is not read-only, but a rule for the program covers the option.
        Mutates = "mutates",
        /// The option executes another program. A rule must name it explicitly.
        Executes = "executes",
        /// The option writes a file that no argument names. A rule must name it explicitly.
        WritesUnnamed = "writes-unnamed",
        /// The command writes the files that it would otherwise only read.
        InPlace = "in-place",
        /// The command reads files that no argument names.
        ReadsUnnamed = "reads-unnamed",
        /// The command contacts hosts that no argument names.
        FetchesUnnamed = "fetches-unnamed",
        /// The response is saved under the last segment of the URL, unless an option has `replaces-destination`.
        Downloads = "downloads",
        /// Operands with the role `mutation` only select what is printed.
        Query = "query",
        /// The option is irrelevant to rules, so a command matches a pattern with or without it.
        Ignored = "ignored",
        /// The option or subcommand selects the packages or the directory in which a command runs, or how their output
        /// is shown. A pattern with a wildcard matches the command without it, if the selection is in the workspace.
        SelectsPackages = "selects-packages",

        // Argument syntax

        /// Option parsing ends at the first operand.
        OptionsFirst = "options-first",
        /// Options can precede a subcommand without changing its meaning.
        OptionsBeforeSubcommand = "options-before-subcommand",
        /// Program-level. An option of the program is unrelated to an option of a subcommand with the same name.
        ScopedOptions = "scoped-options",
        /// Program-level. Options can follow file operands on macOS, unlike those of most BSD programs.
        PermutesOptions = "permutes-options",
        /// A field with one leading dash is one option, not a cluster of short options.
        SingleDashOptions = "single-dash-options",
        /// The first argument can be a cluster of short options without a dash, as in `tar xzf`.
        DashlessOptions = "dashless-options",
        /// `-5` is an option.
        NumericOptions = "numeric-options",
        /// An option's value is the next field, even if the option is inside a cluster.
        SeparateValues = "separate-values",
        /// The arguments form an expression with the operators `(`, `)`, `!` and `,`. A stray operand is an error.
        ExpressionSyntax = "expression-syntax",
        /// Operands can be operators, so the program's analyzer validates dynamic fields.
        OperatorOperands = "operator-operands",
        /// The order of the operands is irrelevant.
        UnorderedOperands = "unordered-operands",
        /// An operand such as `host:path` is on a remote host.
        RemoteOperands = "remote-operands",
        /// The option supplies the pattern or script, which is then not the first operand.
        ReplacesPattern = "replaces-pattern",
        /// The option supplies the destination, which is then not the last operand.
        ReplacesDestination = "replaces-destination",

        // Nested commands

        /// The program runs its nested command unchanged, so the rule for that command is sufficient.
        Wrapper = "wrapper",
        /// Program-level. The wrapper can have no nested command, as `time` has none before a brace group.
        OptionalCommand = "optional-command",
        /// Program-level. The nested command runs in the current shell, where a builtin can change the state.
        RunsBuiltins = "runs-builtins",
        /// Without a nested command, the program starts a shell that reads stdin.
        OpensShell = "opens-shell",
        /// The nested command is looked up but not executed, as with `command -v`.
        LookupOnly = "lookup-only",
        /// The fields of the nested command are joined with spaces and passed to a shell.
        JoinsCommand = "joins-command",
        /// The following fields, up to `;` or `{} +`, are parsed as a nested command.
        TerminatedCommand = "terminated-command",

        // File accesses

        /// Without a path operand, the command operates on its working directory.
        DefaultsToCwd = "defaults-to-cwd",
        /// Like `DefaultsToCwd`, but only if stdin is not a pipe or a file.
        DefaultsToCwdUnlessPiped = "defaults-to-cwd-unless-piped",
        Recursive = "recursive",
        FollowsSymlinks = "follows-symlinks",
        /// Hidden files are skipped, unless an option has `includes-hidden`.
        SkipsHidden = "skips-hidden",
        IncludesHidden = "includes-hidden",
        /// The contents of `read` operands are read but not printed.
        OmitsContents = "omits-contents",
        /// The contents of `read` operands are not read.
        MetadataOnly = "metadata-only",
        /// The program searches a tree for names, so the tree can contain protected paths.
        SearchesNames = "searches-names",
        /// The option can override one that has `metadata-only`.
        SelectsSearch = "selects-search",
        /// Program-level. A source with a trailing slash denotes the directory itself, never only its contents.
        MovesDirectories = "moves-directories",

        // Writes

        /// Program-level. The program copies stdin to its `write` operands, so it needs the same rules as a redirect.
        RedirectsStdin = "redirects-stdin",
        /// The command removes its `write` operands, and does not follow a symlink that one of them names.
        Removes = "removes",
        /// The command removes the files that it has copied or archived.
        RemovesSources = "removes-sources",
        /// The command removes the files in its destination that its sources lack.
        DeletesExtraneous = "deletes-extraneous",
        /// The command links its sources. On an option with a value, it links the files of that directory.
        HardLinks = "hard-links",
        /// The command creates symlinks to its sources. This overrides `hard-links`.
        Symlinks = "symlinks",
        /// The source of a symlink is relative to the working directory, not to the directory of the link.
        RelativeSymlinks = "relative-symlinks",
        /// The copy of a symlink is a symlink.
        PreservesSymlinks = "preserves-symlinks",
        /// The copy has the entire path of its source below the destination.
        KeepsParents = "keeps-parents",
        /// The destination is the written path even if it is a directory.
        NoTargetDirectory = "no-target-directory",
        /// The destination is the written path even if it is a symlink to a directory.
        ReplacesSymlink = "replaces-symlink",
        /// A file that is replaced is first renamed, with the value of `--suffix` or with `~`.
        BacksUp = "backs-up",
        /// The command writes the value of its `names-archive` option.
        WritesArchive = "writes-archive",
        NamesArchive = "names-archive",
        /// The command can create any path below its working directory or its `names-output-directory` option.
        Extracts = "extracts",
        NamesOutputDirectory = "names-output-directory",
        /// A command that extracts writes the contents of the members to stdout, or passes them to a program.
        PrintsMembers = "prints-members",
        /// The command can give a member of an archive any name.
        RenamesMembers = "renames-members",
        /// A command that extracts removes leading directories from the path of each member.
        StripsDirectories = "strips-directories",
        /// The command writes the files that the patch in its `read` arguments or its stdin names.
        AppliesPatch = "applies-patch",
        /// The names of the written files come from a source that is not analyzed.
        UnnamedMembers = "unnamed-members",
        /// A command that copies, extracts or patches can write outside its destination.
        EscapesDirectory = "escapes-directory",
        Decompresses = "decompresses",
        /// A command that compresses, extracts or patches writes no file.
        DryRun = "dry-run",
        /// The nested command runs in a container or on another host, so its writes need not be in the workspace.
        RemoteCommand = "remote-command",

        // Input and output

        /// Program-level. The program reads stdin regardless of its operands.
        ReadsStdin = "reads-stdin",
        /// Program-level. The program reads exactly one line of stdin.
        ReadsLine = "reads-line",
        /// Program-level. Without arguments, the program copies stdin to stdout.
        CopiesStdin = "copies-stdin",
        /// Program-level. If the command is read-only, its output is that of its nested command.
        ForwardsOutput = "forwards-output",
        /// The command prints one path on each line, if all its options have `preserves-lines`.
        PrintsPaths = "prints-paths",
        /// The command prints a subset of the lines of stdin, if all its options have `preserves-lines`.
        LineFilter = "line-filter",
        /// The option does not change the format of the output lines.
        PreservesLines = "preserves-lines",
        /// Each printed path ends with a NUL.
        NulTerminated = "nul-terminated",
        /// A directory operand is printed itself, in place of its entries.
        ListsOperands = "lists-operands",
        /// Without file operands, the command prints one number.
        PrintsCount = "prints-count",

        // Shell state

        /// Program-level. The builtin can assign any variable.
        SetsVariables = "sets-variables",

        // Suggested rules

        /// The arguments can be code or configuration, so no prefix rule is suggested.
        NoWiderRule = "no-wider-rule",
        /// The first operand selects a task, as in `npm run build`.
        TakesTaskName = "takes-task-name",
    }
}

/// A set of `Attribute` values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes(u128);

impl Attributes {
    pub fn contains(self, attribute: Attribute) -> bool {
        self.0 & Self::from(attribute).0 != 0
    }

    pub fn contains_any(self, attributes: &[Attribute]) -> bool {
        attributes.iter().any(|&attribute| self.contains(attribute))
    }
}

impl From<Attribute> for Attributes {
    fn from(attribute: Attribute) -> Self {
        Self(1 << attribute as u8)
    }
}

impl BitOr for Attributes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Attributes {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
