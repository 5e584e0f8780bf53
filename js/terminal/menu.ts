// Menus that are operated with the arrow keys and Enter, or with a shortcut key for each entry.

import { type Key, type Keyboard, PromptAbortedError } from "./keyboard.js";
import { applyStyle, CURSOR_MARKER, GUTTER, type Line } from "./layout.js";
import type { Screen } from "./screen.js";

export interface PromptIo {
  keyboard: Keyboard;
  screen: Screen;
}

export interface Choice<Value> {
  value: Value;
  label: string;
  /** The shortcut: a letter or digit that selects this choice. */
  key?: string | undefined;
  /**
   * If true, the shortcut applies immediately, without `isIsolatedKeypress`. Only for choices that approve nothing.
   */
  skipsTypingCheck?: boolean;
}

/** A shortcut that is followed by another key within this time is treated as typed text and ignored. */
const TYPING_THRESHOLD_MS = 250;

const SELECTION_DELTAS: Record<string, number> = {
  up: -1,
  left: -1,
  k: -1,
  "ctrl+p": -1,
  down: 1,
  right: 1,
  j: 1,
  "ctrl+n": 1,
};
const TYPING_IGNORED_HINT = applyStyle("yellow", "Typing is ignored here. Press one key, or use ↑↓ and Enter.");

/** The first choice is selected initially. `usedShortcut` is false if the choice was confirmed with Enter. */
export async function selectOneChoice<Value>(
  { keyboard, screen }: PromptIo,
  choices: Choice<Value>[],
): Promise<{ value: Value; usedShortcut: boolean }> {
  let menu = new Menu(choices);
  const defaultHint = applyStyle("dim", "A key, or ↑↓ and Enter · Esc stops the turn");
  let hint = defaultHint;
  for (;;) {
    screen.drawControls(menu.renderLines(hint));
    const key = await keyboard.readKey();
    hint = defaultHint;
    if (menu.applyNavigationKey(key)) continue;
    if (isEnterKey(key)) return { value: menu.getSelectedChoice().value, usedShortcut: false };
    const shortcutChoice = menu.findChoiceByShortcut(key);
    if (shortcutChoice && (shortcutChoice.skipsTypingCheck || (await isIsolatedKeypress(key, keyboard)))) {
      return { value: shortcutChoice.value, usedShortcut: true };
    }
    if (!key.text.trim()) continue;
    // Reset the selection, which a typed word that starts with `j` or `k` has moved.
    menu = new Menu(choices);
    hint = TYPING_IGNORED_HINT;
    screen.drawControls(menu.renderLines(hint));
    await keyboard.discardKeysUntilIdle();
  }
}

/** Resolves to at least one value, in the order of `choices`. */
export async function selectMultipleChoices<Value>(
  { keyboard, screen }: PromptIo,
  choices: Choice<Value>[],
): Promise<Value[]> {
  const menu = new Menu(choices);
  const checkedChoices = new Set<Choice<Value>>();
  let hint = applyStyle("dim", "A key or Space ticks · Enter confirms · Esc stops the turn");
  for (;;) {
    screen.drawControls(menu.renderLines(hint, (choice) => (checkedChoices.has(choice) ? "[x] " : "[ ] ")));
    const key = await keyboard.readKey();
    if (menu.applyNavigationKey(key)) continue;
    const toggledChoice = key.name === "space" ? menu.getSelectedChoice() : menu.findChoiceByShortcut(key);
    if (toggledChoice && !checkedChoices.delete(toggledChoice)) checkedChoices.add(toggledChoice);
    if (!isEnterKey(key)) continue;
    if (checkedChoices.size > 0) {
      return choices.filter((choice) => checkedChoices.has(choice)).map(({ value }) => value);
    }
    hint = applyStyle("yellow", "Tick at least one with Space, then press Enter.");
  }
}

class Menu<Value> {
  #selectedIndex = 0;

  constructor(readonly choices: Choice<Value>[]) {}

  getSelectedChoice(): Choice<Value> {
    return this.choices[this.#selectedIndex] as Choice<Value>;
  }

  /** Returns whether the key moved the selection. Throws `PromptAbortedError` on Escape. */
  applyNavigationKey({ name }: Key): boolean {
    if (name === "escape") throw new PromptAbortedError("stopped");
    const delta = SELECTION_DELTAS[name];
    if (delta) this.#selectedIndex = (this.#selectedIndex + delta + this.choices.length) % this.choices.length;
    return delta !== undefined;
  }

  findChoiceByShortcut({ name }: Key): Choice<Value> | undefined {
    return this.choices.find(({ key }) => key === name);
  }

  renderLines(hint: string, renderCheckbox = (_: Choice<Value>): string => ""): Line[] {
    const entries = this.choices.map((choice) => {
      const isSelected = choice === this.getSelectedChoice();
      const pointer = isSelected ? `${applyStyle("cyan", "❯")}${CURSOR_MARKER} ` : "  ";
      return {
        firstRowPrefix: `${GUTTER}${pointer}${applyStyle("bold", choice.key ?? " ")}  ${renderCheckbox(choice)}`,
        text: isSelected ? applyStyle("cyan", choice.label) : choice.label,
      };
    });
    return [...entries, createHintLine(hint)];
  }
}

/** The last line of a prompt, which terminates the gutter. */
export function createHintLine(text: string): Line {
  return { text, firstRowPrefix: `${applyStyle("dim", "└")} `, continuationPrefix: "  " };
}

function isEnterKey({ name }: Key): boolean {
  return name === "return" || name === "enter";
}

/** Whether `key` is not the start of a typed word. A following Enter, or a repeat of `key`, is accepted. */
async function isIsolatedKeypress(key: Key, keyboard: Keyboard): Promise<boolean> {
  const nextKey = await keyboard.readKey(TYPING_THRESHOLD_MS);
  return !nextKey || isEnterKey(nextKey) || nextKey.text === key.text;
}
