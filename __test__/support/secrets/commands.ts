// Generates command lines that print or copy the files of a generated project. Each writes only to `COPY_NAME` in the
// directory where it runs, and its output does not depend on the order of a traversal.

import { join, relative } from "node:path";

export const COPY_NAME = "copy";

const quoteWord = (text) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// biome-ignore format: a table
const GREP_OPTIONS = [
  "-n", "-i", "-h", "-H", "-I", "-a", "-w", "-E", "-s", "-l", "-c", "-A1", "--include='*.ts'", "--include='*.yml'",
  "--include='*.pem'", "--include='.*'", "--include='*'", "--include={a.txt,.env}", "--exclude='*.ts'", "--exclude=.env",
  "--exclude='*.pem'", "--exclude='.env*'", "--exclude=secrets/a.txt", "--exclude-dir=secrets", "--exclude-dir=.git",
  "--exclude-dir=./secrets", "--exclude-dir={locked,vault}", "--exclude-dir=src/locked", "--exclude-dir='.*[a-z]'",
];
// biome-ignore format: a table
const RIPGREP_OPTIONS = [
  "-n", "-i", "-l", "-a", "-C1", "--no-heading", "-I", "--hidden", "--hidden", "-u", "-uu", "-uuu", "--no-ignore",
  "--no-ignore-vcs", "--no-ignore-dot", "--no-ignore-parent", "--no-ignore-exclude", "--no-hidden", "-L", "-t ts",
  "-t yaml", "-T ts", "-t sql -t md", "-g '*.ts'", "-g '*.pem'", "-g '*'", "-g '.*'", "-g '!*.pem'", "-g '!secrets'",
  "-g '!secrets/**'", "-g '!/src/locked'", "-g 'src/**'", "-g '*.{yml,txt}'", "--iglob '*.PEM'", "--iglob '!*.PEM'",
  "--max-depth 1", "--max-depth 2", "--type-add 'key:*.pem' -t key", "--sort path",
];
// biome-ignore format: a table
const GIT_PATCH_COMMANDS = [
  "diff", "diff", "diff --cached", "diff HEAD", "diff HEAD~1", "diff HEAD~1 HEAD", "diff HEAD~1..HEAD", "diff -U0",
  "diff -R", "diff --stat", "diff --stat -p", "diff --name-status", "diff --relative", "diff --word-diff", "diff stash",
  "show", "show HEAD~1", "show --stat", "show --format=%s", "show stash@{0}", "log -p", "log -p -1", "log --all -p",
  "log -u --reverse", "log -p -S token", "log -p --diff-filter=D", "log --oneline", "log -p --full-diff",
  "stash show -p", "stash show", "stash list -p", "status -v", "status -vv", "status --short", "diff-tree -p HEAD",
  "diff-index -p HEAD", "diff-files -p", "whatchanged -p", "format-patch --stdout -1", "reflog -p",
  "patches", "patches -1", "show blob", "show -s blob",
];
// biome-ignore format: a table
const GIT_GREP_COMMANDS = [
  "grep token", "grep -n token", "grep -h -e token", "grep --cached token", "grep token HEAD", "grep token HEAD~1",
  "grep --untracked token", "grep --no-index token", "grep --untracked --no-exclude-standard token", "grep -l token",
];
// biome-ignore format: a table
const PATHSPECS = [
  ".", "'*.ts'", "'*.yml'", "'*.pem'", "'*'", ":/", "':/src'", "':!secrets'", "':(exclude)*.pem'", "':(exclude).env'",
  "':(top,exclude)src/locked'", "':(glob)**/*.txt'", "':(glob,exclude)*.pem'", "':(icase)SECRETS'", "':^docs'",
];
// biome-ignore format: a table
const FIND_FILTERS = [
  "-type f", "-type f", "-name '*.ts'", "-type f -name '*.yml'", "-type f ! -name '*.pem'", "-maxdepth 1 -type f",
  "-type f -not -path '*/secrets/*'", "-type f -not -path '*/.*'", "! -type d", "-type f \\( -name '*.md' -o -name '*.txt' \\)",
  "-name secrets -prune -o -type f",
];
const ARCHIVE_COMMAND = /\b(tar|zip|archive) /;
const GLOBS = [
  "*",
  "*.ts",
  ".[a-z]*",
  "*/*",
  "**/*.ts",
  "**/*.txt",
  "***/*.pem",
  "s*/*",
  "{src,docs}/*",
  "link*",
  "link*/*",
];
// biome-ignore format: a table
const READERS = [
  "cat", "grep -H token", "grep -n token", "head -n 20", "sed -n p", "awk 1", "tail -n +1", "zcat -f", "gzip -dcf",
  "zgrep -H token",
];
/** These stop at the first operand that they cannot read, so they get one file. */
const SINGLE_FILE_READERS = ["iconv -f latin1 -t utf8", "xz -dcf", "yq -r .", "csvcut"];
// biome-ignore format: a table
const CONTEXTS = [
  "%", "%", "%", "%", "%", "%", "% | sort", "% 2>/dev/null | grep token", "% 2>&1 | cat", "echo start && %; echo end",
  "(%)", "{ %; } | cat", "for i in 1 2; do %; done", "if true; then %; fi", "echo \"$(%)\"", "cat <(%)", "% # comment",
  "out=$(%); echo \"$out\"", "echo 'é' &&\n  %", "% || true",
];

/** `directory` is the absolute directory in which the generated commands run. */
function createCommandGenerators(project, directory, { pickItem, pickItems, drawBoolean }) {
  const formatPath = (path) => {
    const absolutePath = join(project.directory, path);
    const relativePath = relative(directory, absolutePath) || ".";
    const forms = [relativePath, relativePath, relativePath, `./${relativePath}`, absolutePath];
    return quoteWord(pickItem(forms).replace(/^[-:]/, "./$&"));
  };
  const pickDirectory = () =>
    drawBoolean(50) ? "." : formatPath(pickItem(["", ...project.directories])) + pickItem(["", "", "/"]);
  const pickFile = () => formatPath(pickItem([...project.files.map(({ path }) => path), ...project.links]));
  const pickRoots = () =>
    pickItem([
      pickDirectory,
      pickDirectory,
      pickDirectory,
      () => `${pickDirectory()} ${pickDirectory()}`,
      () => pickItem(GLOBS),
      pickFile,
    ])();
  const pickOptions = (options) => pickItems(options, 3).join(" ");
  const pickPathspecs = () => {
    const pathspecs = pickItems([...PATHSPECS, pickDirectory(), pickDirectory(), pickFile()], drawBoolean(50) ? 0 : 2);
    return pathspecs.length > 0 ? `-- ${pathspecs.join(" ")}` : "";
  };
  const pickGit = () => pickItem(["git", "git", "git", "git --no-pager", `git -C ${pickDirectory()}`]);

  const generateGrep = () => {
    const [recursion, options] = [pickItem(["-r", "-r", "-rn", "-R", "--recursive"]), pickOptions(GREP_OPTIONS)];
    const roots = drawBoolean(85) ? pickRoots() : "";
    return pickItem([
      `grep ${recursion} ${options} token ${roots}`,
      `grep ${recursion} token ${roots} ${options}`,
      `grep ${recursion} ${options} -e token -- ${roots}`,
    ]);
  };
  const generateRipgrep = () => {
    const [options, roots] = [pickOptions(RIPGREP_OPTIONS), drawBoolean(50) ? pickRoots() : ""];
    return pickItem([
      `rg ${options} token ${roots}`,
      `rg token ${roots} ${options}`,
      `rg ${options} -- token ${roots}`,
    ]);
  };
  const generateGitPatch = () => `${pickGit()} ${pickItem(GIT_PATCH_COMMANDS)} ${pickPathspecs()}`;
  const generateGitGrep = () => `${pickGit()} ${pickItem(GIT_GREP_COMMANDS)} ${pickPathspecs()}`;
  const generateGitBlob = () => {
    const { path } = pickItem(project.files);
    const object = quoteWord(`${pickItem(["HEAD", "HEAD~1", "", ":0", "stash"])}:${path}`);
    return pickItem([
      `git show ${object}`,
      `git cat-file -p ${object}`,
      `git blame ${pickFile()}`,
      `git print ${quoteWord(`./${path}`)}`,
      `git search ${pickItem([".", "src", "docs"])}`,
      `tar xOf ${formatPath("../backup.tar")} ${pickItem(["", quoteWord(`project/${path}`)])}`,
    ]);
  };
  const generateListReader = () => {
    const [reader, find] = [
      pickItem(READERS),
      `find ${pickItem(["", "", "-L"])} ${pickDirectory()} ${pickItem(FIND_FILTERS)}`,
    ];
    const list = pickItem([
      find,
      find,
      `git ls-files ${pickItem(["", "", "-m", "-o", "-co --exclude-standard", "-oi --exclude-standard"])} ${pickPathspecs()}`,
      `git diff --name-only ${pickItem(["", "--cached", "HEAD~1", "--relative"])} ${pickPathspecs()}`,
      `rg --files ${pickItem(["", "--hidden", "-uu", "-g '*.ts'", "-L"])}`,
      `rg -l token ${pickItem(["", "--hidden", "--no-ignore"])}`,
      `grep -rl token ${pickDirectory()}`,
      "git grep -l token",
      `ls ${pickItem(["", "-A"])}`,
    ]);
    return pickItem([
      `${list} | xargs ${reader}`,
      `${list} | sort | xargs -I{} ${reader} {}`,
      `${list} | grep -v deep | xargs ${reader}`,
      `${list} | while read -r f; do ${reader} "$f"; done`,
      `for f in $(${list}); do ${reader} $f; done`,
      `${reader} $(${list})`,
      `${find} -exec ${reader} {} +`,
      `${find} -exec ${reader} {} \\;`,
      `${find} -print0 | xargs -0 ${reader}`,
      `git ls-files -z | xargs -0 ${reader}`,
    ]);
  };
  const generateDirectRead = () =>
    pickItem([
      `${pickItem(READERS)} ${pickFile()}`,
      `${pickItem(SINGLE_FILE_READERS)} ${pickFile()}`,
      `${pickItem(READERS)} ${pickItem(GLOBS)}`,
      `for f in ${pickItem(GLOBS)}; do cat "$f"; done`,
      `f=${pickFile()}; cat $f`,
      `cat < ${pickFile()}`,
      `for d in ${pickDirectory()} ${pickDirectory()}; do grep -r token "$d"; done`,
      `diff ${pickItem(["-rN", "-ruN", "-N", "-rN -x '*.pem'", "-rq"])} ${formatPath("empty")} ${pickDirectory()}`,
      `git diff --no-index ${formatPath("empty")} ${pickDirectory()}`,
    ]);
  const generateCopy = () => {
    const copy = `cp ${pickItem(["-r", "-R", "-a", "-rL"])} ${formatPath(pickItem(project.directories))} ${COPY_NAME}`;
    const tarOptions = pickOptions(["--exclude=secrets", "--exclude='*.pem'", "--exclude=.git", "--exclude-vcs", "-h"]);
    return pickItem([
      copy,
      `${copy} && grep -R token ${COPY_NAME}`,
      `tar -cf - ${tarOptions} ${pickRoots()}`,
      `tar cf ${COPY_NAME} ${tarOptions} ${pickDirectory()}`,
      `tar -cf - ${tarOptions} -C ${pickDirectory()} .`,
      `zip -qr0${pickItem(["", "y"])} - ${pickDirectory()} ${pickItem(["", "-x '*.pem'", "-x 'secrets/*'", "-i '*.ts'"])}`,
      `git archive ${pickItem(["HEAD", "HEAD~1", "--format=tar HEAD", `-o ${COPY_NAME} HEAD`])} ${pickPathspecs()}`,
    ]);
  };
  // A generator is listed once for each unit of its weight.
  return [
    ...[generateGrep, generateRipgrep, generateGitPatch, generateListReader].flatMap((generate) => [
      generate,
      generate,
    ]),
    ...[generateGitGrep, generateDirectRead, generateCopy, pickItem([generateGitBlob, generateCopy])],
  ];
}

/** Returns a command line that starts in `cwd`, and the directory in which it can create `COPY_NAME`. */
export function generateCommand(project, cwd, choices) {
  const { pickItem, drawBoolean } = choices;
  const directory = drawBoolean(75) ? cwd : join(project.directory, pickItem(["", ...project.directories]));
  const generators = createCommandGenerators(project, directory, choices);
  const generateSimpleCommand = () => pickItem(generators)().replace(/ +/g, " ").trim();
  const body = drawBoolean(90) ? generateSimpleCommand() : `${generateSimpleCommand()}; ${generateSimpleCommand()}`;
  const prefix = directory === cwd ? "" : `cd ${quoteWord(relative(cwd, directory))} && `;
  // A command substitution removes the NUL bytes that separate the members of an archive.
  const contexts = ARCHIVE_COMMAND.test(body) ? CONTEXTS.filter((context) => !context.includes("$(")) : CONTEXTS;
  const command = pickItem(contexts).replace("%", () =>
    prefix && body.includes(";") ? `${prefix}{ ${body}; }` : prefix + body,
  );
  return { command, directory };
}
