// Selects the streams of a prompt. The controlling terminal replaces a redirected standard stream.

import { closeSync, openSync } from "node:fs";
import { isatty, ReadStream, WriteStream } from "node:tty";
import { isMainThread } from "node:worker_threads";

const [INPUT_DEVICE, OUTPUT_DEVICE] =
  process.platform === "win32" ? [String.raw`\\.\CONIN$`, String.raw`\\.\CONOUT$`] : ["/dev/tty", "/dev/tty"];
const STANDARD_DESCRIPTORS = [0, 1, 2];

export interface Streams {
  input: ReadStream;
  output: WriteStream;
}

export interface Terminal extends Streams {
  /** Closes the streams that `openTerminal` opened. An open input would consume keys and keep the process alive. */
  close(): void;
}

/** Returns `undefined` if a stream is not a TTY and has no replacement. */
export function openTerminal({ input, output }: Streams): Terminal | undefined {
  const openedStreams: (ReadStream | WriteStream)[] = [];
  const close = (): void => {
    for (const stream of openedStreams) stream.destroy();
  };
  try {
    if (!input.isTTY || !input.readable) {
      if (input !== process.stdin || !canUseControllingTerminal()) return undefined;
      input = openDevice(INPUT_DEVICE, ReadStream);
      openedStreams.push(input);
    }
    if (!output.isTTY && (output === process.stdout || output === process.stderr) && canUseControllingTerminal()) {
      // A standard stream is preferred, because it reports resizes and the program's output is intercepted on it.
      const standardStream = [process.stderr, process.stdout].find((stream) => stream.isTTY);
      output = standardStream ?? openDevice(OUTPUT_DEVICE, WriteStream);
      if (!standardStream) openedStreams.push(output);
    }
    if (output.isTTY) return { input, output, close };
  } catch {
    // The process has no controlling terminal.
  }
  close();
  return undefined;
}

/**
 * A worker thread, or a process with no standard stream on a terminal, usually shares the controlling terminal with
 * its parent and siblings. A key that is typed for one of their prompts could then answer this one.
 */
function canUseControllingTerminal(): boolean {
  return isMainThread && STANDARD_DESCRIPTORS.some(isatty);
}

function openDevice<Stream extends ReadStream | WriteStream>(
  path: string,
  StreamClass: new (descriptor: number) => Stream,
): Stream {
  const descriptor = openSync(path, "r+");
  const stream = new StreamClass(descriptor);
  // On Unix, libuv reopens the device if it can, and then closes only its own descriptor.
  const streamDescriptor = (stream as { _handle?: { fd?: number } })._handle?.fd ?? -1;
  if (streamDescriptor >= 0 && streamDescriptor !== descriptor) closeSync(descriptor);
  // A hangup emits `error` and then `close`, which ends the prompt.
  stream.on("error", () => {});
  return stream;
}
