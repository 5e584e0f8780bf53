// Draws a prompt at the bottom of the terminal, and replaces it with a one-row summary when it closes.

import type { WriteStream } from "node:tty";
import { stripVTControlCharacters } from "node:util";
import getStringWidth from "fast-string-width";
import { applyStyle, BLANK_LINE, CURSOR_MARKER, type Line, truncateToWidth, wrapLines } from "./layout.js";
import { interceptOutput } from "./program-output.js";

/** The content displayed above the menu or editor. */
export interface Page {
  heading: Line[];
  body: Line[];
}

const ERASE_DOWN = "\x1b[J";
const RESET_STYLE = "\x1b[0m";

export class Screen {
  readonly #output: WriteStream;
  readonly #writeOriginal: (text: string) => void;
  readonly #restoreOutput: () => void;
  #page: Page = { heading: [], body: [] };
  /** The row count of a page that was taller than the terminal and was printed permanently, or 0. */
  #printedRowCount = 0;
  #controls: Line[] = [];
  /** The erasable region: the widths of the rows above the cursor, and the cursor's column. */
  #erasableRegion: { rowWidthsAbove: number[]; column: number } | undefined;

  constructor(output: WriteStream) {
    this.#output = output;
    this.#writeOriginal = output.write.bind(output);
    this.#restoreOutput = interceptOutput(output, (writeOutput) => {
      this.#erasePrompt();
      writeOutput();
      this.#redrawPrompt();
    });
    output.on("resize", this.#redrawPrompt);
    process.on("exit", this.dispose);
  }

  readonly dispose = (): void => {
    this.#erasePrompt();
    this.#output.off("resize", this.#redrawPrompt);
    process.off("exit", this.dispose);
    this.#restoreOutput();
  };

  /** Takes effect at the next `drawControls` call. */
  setPage(page: Page): void {
    this.#page = page;
    this.#printedRowCount = 0;
  }

  /** Draws a menu or an editor below the page. One line of `controls` must contain `CURSOR_MARKER`. */
  drawControls(controls: Line[]): void {
    this.#controls = controls;
    this.#redrawPrompt();
  }

  replaceWithSummary(summary: string): void {
    this.#controls = [];
    this.#writeOriginal(
      `${this.#buildEraseSequence()}${this.#joinRows([truncateToWidth(summary, this.#getColumnCount() - 1)])}\r\n`,
    );
  }

  #getColumnCount(): number {
    return this.#output.columns || 80;
  }

  readonly #redrawPrompt = (): void => {
    if (this.#controls.length === 0) return;
    const height = this.#output.rows || 24;
    const controls = wrapLines(this.#controls, this.#getColumnCount());
    const { heading, body } = this.#page;
    let text = this.#buildEraseSequence();
    let page = this.#printedRowCount ? [] : wrapLines([...heading, ...body, BLANK_LINE], this.#getColumnCount());
    if (page.length > 0 && page.length + controls.length > height) {
      page.pop();
      // Rows in the scrollback cannot be redrawn and the page must not be truncated, so it is printed once, in full.
      text += `${this.#joinRows(page)}\r\n`;
      this.#printedRowCount = page.length;
    }
    if (this.#printedRowCount) {
      const warning = {
        text: applyStyle("yellow", `This takes ${this.#printedRowCount} rows. Scroll up to read all of it.`),
      };
      const summary = truncateToWidth(heading.map((line) => line.text).join(" · "), 2 * this.#getColumnCount());
      page = wrapLines([warning, { ...heading[0], text: summary }], this.#getColumnCount());
    }
    this.#writeOriginal(text + this.#renderRowsWithCursor(sliceAroundCursor([...page, ...controls], height)));
  };

  /**
   * Returns the output that prints `rows` and moves the cursor to their `CURSOR_MARKER`. Records the erasable region.
   */
  #renderRowsWithCursor(rows: string[]): string {
    const cursorRowIndex = findCursorRow(rows);
    const column = getStringWidth(rows[cursorRowIndex]?.split(CURSOR_MARKER)[0] ?? "");
    this.#erasableRegion = { rowWidthsAbove: rows.slice(0, cursorRowIndex).map((row) => getStringWidth(row)), column };
    return `${this.#joinRows(rows)}${buildCursorUpSequence(rows.length - 1 - cursorRowIndex)}\x1b[${column + 1}G`;
  }

  #erasePrompt(): void {
    if (this.#erasableRegion) this.#writeOriginal(this.#buildEraseSequence());
  }

  /** Returns the escape sequence that erases the prompt and leaves the cursor at the start of an empty row. */
  #buildEraseSequence(): string {
    const [region, columns] = [this.#erasableRegion, this.#getColumnCount()];
    this.#erasableRegion = undefined;
    // Writing `columns` spaces wraps to a new row only if the current row already contains host program output.
    if (!region) return `${RESET_STYLE}${" ".repeat(columns)}\r\x1b[K`;
    // If the terminal was resized to fewer columns, it has rewrapped the drawn rows.
    const rowsAbove = region.rowWidthsAbove.reduce((sum, width) => sum + Math.max(Math.ceil(width / columns), 1), 0);
    // Some terminals copy the screen to the scrollback on an erase from the top-left cell, so `ERASE_DOWN` starts at
    // column 2.
    return `${buildCursorUpSequence(rowsAbove + Math.floor(region.column / columns))}\r\x1b[K ${ERASE_DOWN}\r`;
  }

  #joinRows(rows: string[]): string {
    const text = rows.join("\r\n").replaceAll(CURSOR_MARKER, "");
    return this.#output.hasColors?.() ? text : stripVTControlCharacters(text);
  }
}

function findCursorRow(rows: string[]): number {
  return rows.findIndex((row) => row.includes(CURSOR_MARKER));
}

/** Returns the last `height` rows, or an earlier range if the cursor row is not among them. */
function sliceAroundCursor(rows: string[], height: number): string[] {
  const start = Math.max(Math.min(rows.length - height, findCursorRow(rows) - 2), 0);
  return rows.slice(start, start + height);
}

function buildCursorUpSequence(rowCount: number): string {
  return rowCount > 0 ? `\x1b[${rowCount}A` : "";
}
