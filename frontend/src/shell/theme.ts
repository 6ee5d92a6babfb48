/** The light or dark theme, which follows the system unless the user has chosen one. */

import { useSyncExternalStore } from "react";

type Theme = "light" | "dark";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();
let chosenTheme = storedTheme();

function storedTheme(): string | null {
  try {
    return localStorage.getItem("theme");
  } catch {
    return null; // storage is turned off
  }
}

const systemTheme = (): Theme => (prefersDark.matches ? "dark" : "light");
const currentTheme = (): Theme => (chosenTheme === "light" || chosenTheme === "dark" ? chosenTheme : systemTheme());

/** Puts the current theme on the page, and tells the components that depend on it. */
export function applyTheme() {
  document.documentElement.dataset.theme = currentTheme();
  listeners.forEach((listener) => listener());
}

/** Switches to a theme and stores the choice. Choosing the system's theme means following the system again. */
export function chooseTheme(theme: Theme) {
  chosenTheme = theme === systemTheme() ? "" : theme;
  applyTheme();
  if (storedTheme() !== null || chosenTheme) localStorage.setItem("theme", chosenTheme);
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useTheme = () => useSyncExternalStore(subscribe, currentTheme);

prefersDark.addEventListener("change", applyTheme);
