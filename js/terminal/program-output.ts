// Prevents the host program's output from interleaving with an open prompt.

import type { WriteStream } from "node:tty";
import { overrideMethods } from "./override.js";

/** An incomplete line is flushed when it exceeds this size. */
const MAX_BUFFERED_BYTES = 64 * 1024;

type WriteCallback = () => void;
/** Erases the prompt, calls `writeOutput`, and redraws the prompt. */
type PrintAbovePrompt = (writeOutput: () => void) => void;

/** Prints each complete line above the prompt. Returns a function that stops intercepting and flushes the buffer. */
export function interceptOutput(output: WriteStream, printAbovePrompt: PrintAbovePrompt): () => void {
  const standardStreams: WriteStream[] = [process.stdout, process.stderr];
  const terminalStreams = standardStreams.includes(output)
    ? standardStreams.filter((stream) => stream.isTTY)
    : [output];
  const restoreFunctions = terminalStreams.map((stream) => interceptStream(stream, printAbovePrompt));
  return () => {
    for (const restoreStream of restoreFunctions) restoreStream();
  };
}

function interceptStream(stream: WriteStream, printAbovePrompt: PrintAbovePrompt): () => void {
  const writeOriginal = stream.write.bind(stream);
  let buffer = Buffer.alloc(0);
  const restoreStream = overrideMethods(stream, {
    write(chunk: string | Uint8Array, encoding?: BufferEncoding | WriteCallback, callback?: WriteCallback) {
      if (typeof encoding === "function") [encoding, callback] = [undefined, encoding];
      buffer = Buffer.concat([buffer, typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk]);
      const lines = buffer.subarray(
        0,
        buffer.length > MAX_BUFFERED_BYTES ? buffer.length : buffer.lastIndexOf("\n") + 1,
      );
      buffer = buffer.subarray(lines.length);
      if (lines.length > 0) printAbovePrompt(() => writeOriginal(lines));
      if (callback) process.nextTick(callback);
      return true;
    },
  });
  return () => {
    restoreStream();
    if (buffer.length > 0) writeOriginal(buffer);
  };
}
