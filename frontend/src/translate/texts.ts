/**
 * What has been typed on a page. It may be confidential, so it is kept for this browser tab until its user signs out,
 * and not in the address, which the browser's history would keep.
 */

import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useLocation } from "react-router";
import { sessionQuery } from "../api/session";
import { useView } from "../ui/view";

const PAUSE_MILLISECONDS = 300;
const STORED_CHARACTERS = 1_000_000; // a browser stores only a few megabytes for a site

/** `text`, and `field.NAME` for each field that the model reads. */
type ByName = Partial<Record<string, string>>;

export interface Texts {
  typed: ByName;
  /** The same, after a pause in typing. */
  settled: ByName;
  type: (name: string, text: string) => void;
}

export function useTexts(): Texts {
  const { pathname, hash } = useLocation();
  const storageKey = `texts of ${useQuery(sessionQuery).data?.key_id} at ${pathname}`;
  const [typed, setTyped] = useState(() => JSON.parse(sessionStorage.getItem(storageKey) ?? "{}") as ByName);
  const [settled, setSettled] = useState(typed);
  useEffect(() => {
    const stored = JSON.stringify(typed);
    sessionStorage.setItem(storageKey, stored.length <= STORED_CHARACTERS ? stored : "{}");
    const pause = setTimeout(() => setSettled(typed), PAUSE_MILLISECONDS);
    return () => clearTimeout(pause);
  }, [storageKey, typed]);

  // A link brings its texts in the fragment, which reaches no server. They are taken out of it.
  const [fragment, changeFragment] = useView("hash");
  const [seenHash, setSeenHash] = useState("");
  if (hash !== seenHash) {
    setSeenHash(hash);
    if (fragment.has("text")) {
      setTyped(Object.fromEntries(fragment));
      setSettled(Object.fromEntries(fragment));
    }
  }
  useEffect(() => {
    if (fragment.has("text")) changeFragment(Object.fromEntries([...fragment.keys()].map((name) => [name, null])));
  });

  return { typed, settled, type: (name, text) => setTyped({ ...typed, [name]: text }) };
}

/** This page's address, with the texts in its fragment. */
export function linkWith(texts: ByName): string {
  const fragment = new URLSearchParams(texts as Record<string, string>);
  return `${location.origin}${location.pathname}${location.search}#${fragment}`;
}
