/** The keys of the review page. They work while a translation is being typed, so each has a modifier, or is Escape. */

import { useEffect, useEffectEvent } from "react";

export type Command =
  | { name: "accept"; force: boolean }
  | { name: "move"; by: number }
  | { name: "match"; index: number }
  | { name: "copy source" | "discard" | "download" };

const SHORTCUTS = [
  ["Ctrl+Enter", "Accept and go on"],
  ["Alt+↓", "Next"],
  ["Alt+↑", "Previous"],
  ["Ctrl+1…9", "Take a match"],
  ["Ctrl+I", "Copy the source"],
  ["Esc", "Discard the edit"],
  ["Ctrl+S", "Download"],
];

/** Returns the command that a key stands for. ⌘ does what Ctrl does. */
function commandOf(event: KeyboardEvent): Command | undefined {
  const { key, code, altKey, shiftKey } = event;
  const hasControl = event.ctrlKey || event.metaKey;
  if (event.isComposing || (hasControl && altKey)) return undefined; // an input method, or AltGr
  if (altKey && (key === "ArrowDown" || key === "ArrowUp")) return { name: "move", by: key === "ArrowDown" ? 1 : -1 };
  if (key === "Escape" && event.target instanceof HTMLTextAreaElement) return { name: "discard" };
  if (!hasControl) return undefined;
  if (key === "Enter") return { name: "accept", force: shiftKey };
  if (shiftKey) return undefined;
  if (/^Digit[1-9]$/.test(code)) return { name: "match", index: Number(code.slice(-1)) - 1 };
  // On a keyboard for another script, a letter is known by its place.
  const letter = /^[a-z]$/i.test(key) ? key.toLowerCase() : code.replace("Key", "").toLowerCase();
  return letter === "i" ? { name: "copy source" } : letter === "s" ? { name: "download" } : undefined;
}

/** Calls `onCommand` for each shortcut that is pressed anywhere on the page. A key that is held down only moves. */
export function useShortcuts(onCommand: (command: Command) => void): void {
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const command = commandOf(event);
    if (!command || event.target instanceof HTMLSelectElement) return;
    event.preventDefault();
    if (!event.repeat || command.name === "move") onCommand(command);
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKeyDown(event);
    document.addEventListener("keydown", listener);
    return () => document.removeEventListener("keydown", listener);
  }, []);
}

export function ShortcutList() {
  return (
    <ul className="shortcuts" aria-label="Keyboard shortcuts">
      {SHORTCUTS.map(([keys, action]) => (
        <li key={keys}>
          <kbd>{keys}</kbd> {action}
        </li>
      ))}
    </ul>
  );
}
