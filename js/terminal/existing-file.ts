// Inspects the file that a `Write` call would overwrite.

import { isUtf8 } from "node:buffer";
import { closeSync, constants, openSync, readSync, realpathSync, statSync } from "node:fs";

const MAX_FILE_BYTES = 1024 * 1024;
/** The path can be replaced by a FIFO or a symlink after its checks. Windows has neither flag. */
const OPEN_FLAGS = constants.O_RDONLY | (constants.O_NONBLOCK ?? 0) | (constants.O_NOFOLLOW ?? 0);

/** `hiddenReason` is a clause that explains why the content is not displayed. */
export type ExistingFile = { content: string } | { hiddenReason: string };

/** Returns `undefined` if `path` does not exist, or if its existence cannot be determined. */
export function inspectExistingFile(
  path: string,
  isReadRestricted: (path: string) => boolean,
): ExistingFile | undefined {
  let realPath: string;
  try {
    realPath = realpathSync.native(path);
  } catch {
    return undefined;
  }
  try {
    const stats = statSync(realPath);
    if (!stats.isFile()) return { hiddenReason: "it is not a regular file" };
    if (isReadRestricted(path) || isReadRestricted(realPath)) return { hiddenReason: "reading it is restricted" };
    if (stats.size > MAX_FILE_BYTES) return { hiddenReason: `it is too large (${stats.size} bytes)` };
    const bytes = readPrefix(realPath, stats.size);
    if (bytes.includes(0) || !isUtf8(bytes)) return { hiddenReason: `it is not UTF-8 text (${stats.size} bytes)` };
    return { content: bytes.toString() };
  } catch (error) {
    return { hiddenReason: `reading it failed (${(error as NodeJS.ErrnoException).code})` };
  }
}

function readPrefix(path: string, byteCount: number): Buffer {
  const descriptor = openSync(path, OPEN_FLAGS);
  try {
    const buffer = Buffer.alloc(byteCount);
    return buffer.subarray(0, readSync(descriptor, buffer, 0, byteCount, 0));
  } finally {
    closeSync(descriptor);
  }
}
