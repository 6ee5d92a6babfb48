/**
 * The text that a page sends to a model. It may be confidential, so it is kept in this browser tab until its user signs
 * out, and not in the URL, which the browser's history would keep. However long a paste is, it is never cut.
 */

import { useEffect, useState } from "react";
import { Link, useLocation } from "react-router";
import { useSession } from "../api/session";
import { Field } from "../ui/Controls";
import { formatCount } from "../ui/format";
import { Notice } from "../ui/States";
import { useUrlParams } from "../ui/urlState";

const PAUSE_MILLISECONDS = 300;
const STORED_CHARACTERS = 1_000_000; // a browser stores only a few megabytes for a site

/** The typed texts by name: `text`, `context`, and `field.NAME` for each further field that the model reads. */
type TextsByName = Partial<Record<string, string>>;

export interface Texts {
  typed: TextsByName;
  /** The texts as they were at the last pause in typing. */
  settled: TextsByName;
  setText: (name: string, text: string) => void;
}

/** Returns the texts that were typed on this page, which outlast a reload, or those that a link has brought. */
export function useTexts(): Texts {
  const { pathname, hash } = useLocation();
  const storageKey = `texts of ${useSession().key_id} at ${pathname}`; // a person has another key in each project
  const [typed, setTyped] = useState(() => JSON.parse(sessionStorage.getItem(storageKey) ?? "{}") as TextsByName);
  const [settled, setSettled] = useState(typed);
  useEffect(() => {
    const stored = JSON.stringify(typed);
    sessionStorage.setItem(storageKey, stored.length <= STORED_CHARACTERS ? stored : "{}");
    const pause = setTimeout(() => setSettled(typed), PAUSE_MILLISECONDS);
    return () => clearTimeout(pause);
  }, [storageKey, typed]);

  // A link brings its texts in the fragment, which reaches no server. They are taken out of it.
  const [fragment, changeFragment] = useUrlParams("hash");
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

  return { typed, settled, setText: (name, text) => setTyped({ ...typed, [name]: text }) };
}

/** Returns a link to this page that has the texts in its fragment. */
export function linkWithTexts(texts: TextsByName): string {
  const fragment = new URLSearchParams(texts as Record<string, string>);
  return `${location.origin}${location.pathname}${location.search}#${fragment}`;
}

const LIVE_CHARACTERS = 5000; // every pause in typing sends them all
const MAX_CHARACTERS = 300_000; // so that a request stays within the service's 2 MB, in any script
const MAX_LINES = 2000; // the texts of one request

/**
 * Decides when the typed source is sent. `toSend` is the text to put in a request: a short one after each pause in
 * typing, a long one only once the user confirms, and otherwise "".
 */
export function useSourceText(texts: Texts, sendsLines: boolean) {
  const typed = texts.typed.text ?? "";
  const settled = texts.settled.text ?? "";
  const [confirmed, setConfirmed] = useState("");
  const needsConfirmation = (text: string) => text.length > LIVE_CHARACTERS && text !== confirmed;
  const isHeldBack = needsConfirmation(settled) || whyTooLong(settled, sendsLines) !== undefined;
  return {
    typed,
    setTyped: (text: string) => texts.setText("text", text),
    tooLongMessage: whyTooLong(typed, sendsLines),
    needsConfirmation: needsConfirmation(typed),
    confirm: () => setConfirmed(typed),
    toSend: isHeldBack ? "" : settled,
  };
}

/** Returns a sentence that says why a text is too long for this page, if it is. */
function whyTooLong(text: string, sendsLines: boolean): string | undefined {
  if (text.length > MAX_CHARACTERS)
    return `This text has ${formatCount(text.length)} characters, but this page takes ${formatCount(MAX_CHARACTERS)}.`;
  const lines = text.split("\n").length;
  if (sendsLines && lines > MAX_LINES)
    return `This text has ${formatCount(lines)} lines, but this page takes ${formatCount(MAX_LINES)}.`;
}

interface SourceTextProps {
  source: ReturnType<typeof useSourceText>;
  verb: "Translate" | "Score";
  hint: string;
}

/** The text area for the source, with the notices about a text that is long or too long. */
export function SourceText({
  source: { typed, setTyped, tooLongMessage, needsConfirmation, confirm },
  verb,
  hint,
}: SourceTextProps) {
  const isForTranslation = verb === "Translate";
  const documentsLink = (
    <Link className="button" to="/translate/documents">
      Go to Documents
    </Link>
  );
  const confirmButton = (
    <button className="primary" onClick={confirm}>
      {verb} it all
    </button>
  );
  return (
    <>
      <Field label="Text" hint={hint}>
        {(control) => (
          <textarea
            {...control}
            className="source"
            dir="auto"
            rows={3}
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        )}
      </Field>
      {tooLongMessage && (
        <Notice tone="bad" action={isForTranslation && documentsLink}>
          {`${tooLongMessage} Give it in parts${isForTranslation ? ", or save it as a file and translate that" : ""}.`}
        </Notice>
      )}
      {needsConfirmation && !tooLongMessage && (
        <Notice tone="info" action={confirmButton}>
          {`This text has ${formatCount(typed.length)} characters. A text of more than ${formatCount(LIVE_CHARACTERS)} is sent only when you ask.`}
        </Notice>
      )}
    </>
  );
}
