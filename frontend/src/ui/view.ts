/** A view's state lives in its address, so that a link restores it. */

import { useEffect, useEffectEvent, useState } from "react";
import { useLocation, useNavigate } from "react-router";

/** Users' text goes in the fragment, which reaches no server and no log. A text to translate goes in neither. */
type Place = "search" | "hash";
type Changes = Record<string, string | number | null>;

export function useView(place: Place = "search"): [URLSearchParams, (changes: Changes) => void] {
  const navigate = useNavigate();
  const current = useLocation();
  function change(changes: Changes) {
    // From the window, which already has any earlier change of the same moment.
    const { pathname, search, hash } = window.location;
    if (pathname !== current.pathname) return; // a late change from a page that has been left
    const params = new URLSearchParams({ search, hash }[place].slice(1));
    for (const [name, value] of Object.entries(changes)) {
      if (value === null || value === "") params.delete(name);
      else params.set(name, String(value));
    }
    void navigate({ pathname, search, hash, [place]: params.toString() }, { replace: true, preventScrollReset: true });
  }
  return [new URLSearchParams(current[place].slice(1)), change];
}

/** One of these options. The first is the default, and what a mangled link gives. */
export function useChoice<T extends string>(name: string, options: readonly T[], resets?: string) {
  const [params, change] = useView();
  const chosen = options.find((option) => option === params.get(name)) ?? options[0]!;
  const choose = (option: T) =>
    change({ [name]: option === options[0] ? null : option, ...(resets && { [resets]: null }) });
  return [chosen, choose] as const;
}

/** Text as it is typed, its setter, and the text as it is in the address, which follows after a pause. */
export function useTyped(name: string, place: Place = "search", also: Changes = {}) {
  const [params, change] = useView(place);
  const settled = params.get(name) ?? "";
  const [draft, setDraft] = useState<string | null>(null);
  if (draft === settled) setDraft(null);
  const settle = useEffectEvent((text: string) => change({ [name]: text, ...also }));
  useEffect(() => {
    if (draft === null) return;
    const pause = setTimeout(() => settle(draft), 300);
    const leaving = () => settle(draft); // the field, and so perhaps the page
    document.addEventListener("focusout", leaving);
    return () => {
      clearTimeout(pause);
      document.removeEventListener("focusout", leaving);
    };
  }, [draft]);
  // An address cannot hold half of a surrogate pair, so such a draft would never settle.
  const type = (text: string) => setDraft(new URLSearchParams({ text }).get("text"));
  return [draft ?? settled, type, settled] as const;
}

export function usePage(size: number, name = "page") {
  const [params, change] = useView();
  const wanted = Number(params.get(name));
  const page = Number.isInteger(wanted) && wanted > 0 && wanted < 1e12 ? wanted : 1;
  return { page, limit: size, offset: (page - 1) * size, turn: (to: number) => change({ [name]: to > 1 ? to : null }) };
}
