// The 100 rules that every measurement of this SDK loads.

const generateRules = (count, formatRule) => Array.from({ length: count }, (_, index) => formatRule(index));

export const rules = {
  allowedTools: [
    ...generateRules(50, (index) => `Bash(tool${index} run:*)`),
    ...generateRules(10, (index) => `Write(out${index}/**)`),
    ...generateRules(6, (index) => `SQL(CREATE TABLE t${index}:*)`),
    "Bash(npm test:*)",
    "Bash(git status)",
    "SQL(read-only)",
    "Read",
  ],
  askTools: [...generateRules(9, (index) => `Bash(deploy${index}:*)`), "Bash(git push:*)"],
  disallowedTools: [
    ...generateRules(17, (index) => `Bash(danger${index}:*)`),
    "Bash(rm:*)",
    "SQL(DROP:*)",
    "Read(**/.env*)",
  ],
};
