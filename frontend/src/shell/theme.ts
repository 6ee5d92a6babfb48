import { useSyncExternalStore } from "react";

type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();
let chosen = remembered();

function remembered(): string | null {
  try {
    return localStorage.getItem("theme");
  } catch {
    return null; // storage is turned off
  }
}

const systemTheme = (): Theme => (system.matches ? "dark" : "light");
const current = (): Theme => (chosen === "light" || chosen === "dark" ? chosen : systemTheme());

export function applyTheme() {
  document.documentElement.dataset.theme = current();
  listeners.forEach((listener) => listener());
}

/** Choosing what the system has means following the system again. */
export function chooseTheme(theme: Theme) {
  chosen = theme === systemTheme() ? "" : theme;
  applyTheme();
  if (remembered() !== null || chosen) localStorage.setItem("theme", chosen);
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useTheme = () => useSyncExternalStore(subscribe, current);

system.addEventListener("change", applyTheme);
