import { PassThrough } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { terminalPrompts } from "cortex-code-agent-sdk/terminal";
import { expect } from "vitest";

export const [DOWN, ENTER, SPACE, ESCAPE, CTRL_C, CTRL_D] = ["\x1b[B", "\r", " ", "\x1b", "\x03", "\x04"];

/** Creates input and output streams that emulate an 80x24 TTY. */
export function createFakeTerminal() {
  const input = Object.assign(new PassThrough(), {
    isTTY: true,
    isRaw: false,
    setRawMode: (isRaw) => Object.assign(input, { isRaw }),
  });
  const output = Object.assign(new PassThrough(), { isTTY: true, columns: 80, rows: 24 });
  let rawOutput = "";
  let readOffset = 0;
  output.setEncoding("utf8").on("data", (data) => {
    rawOutput += data;
  });
  const getText = () => stripVTControlCharacters(rawOutput).replaceAll("\r\n", "\n");
  return {
    input,
    output,
    getText,
    getRawOutput: () => rawOutput,
    createHandler: () => terminalPrompts({ input, output }),
    /** Waits until the output since the last key press contains `expected`, then writes `keys` to the input. */
    async waitForTextAndPressKeys(expected, ...keys) {
      await expect.poll(() => getText().slice(readOffset)).toContain(expected);
      if (keys.length > 0) readOffset = getText().length;
      for (const key of keys) input.write(key);
    },
  };
}
