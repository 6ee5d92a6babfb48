/** The text that a page sends to a model. However long a paste is, it is never cut. */

import { useState } from "react";
import { Link } from "react-router";
import { Field } from "../ui/Controls";
import { count } from "../ui/format";
import { Notice } from "../ui/States";
import type { Texts } from "./texts";

const LIVE_CHARACTERS = 5000; // every pause in typing sends them all
const MAX_CHARACTERS = 300_000; // so that a request stays within the service's 2 MB, in any script
const MAX_LINES = 2000; // the texts of one request

/** `sent` is the text to ask about. For a long one it is empty until the user asks. */
export function useSourceText(texts: Texts, sendsLines: boolean) {
  const [typed, settled] = [texts.typed.text ?? "", texts.settled.text ?? ""];
  const [asked, setAsked] = useState("");
  const waits = (text: string) => text.length > LIVE_CHARACTERS && text !== asked;
  return {
    typed,
    type: (text: string) => texts.type("text", text),
    excess: excessOf(typed, sendsLines),
    waits: waits(typed),
    ask: () => setAsked(typed),
    sent: waits(settled) || excessOf(settled, sendsLines) ? "" : settled,
  };
}

function excessOf(text: string, sendsLines: boolean): string | undefined {
  if (text.length > MAX_CHARACTERS)
    return `This text has ${count(text.length)} characters, but this page takes ${count(MAX_CHARACTERS)}.`;
  const lines = text.split("\n").length;
  if (sendsLines && lines > MAX_LINES)
    return `This text has ${count(lines)} lines, but this page takes ${count(MAX_LINES)}.`;
}

interface SourceTextProps {
  source: ReturnType<typeof useSourceText>;
  verb: "Translate" | "Score";
  hint: string;
}

export function SourceText({ source: { typed, type, excess, waits, ask }, verb, hint }: SourceTextProps) {
  const isForTranslation = verb === "Translate";
  const toDocuments = (
    <Link className="button" to="/translate/documents">
      Go to Documents
    </Link>
  );
  const askButton = (
    <button className="primary" onClick={ask}>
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
            onChange={(event) => type(event.target.value)}
          />
        )}
      </Field>
      {excess && (
        <Notice tone="bad" action={isForTranslation && toDocuments}>
          {`${excess} Give it in parts${isForTranslation ? ", or save it as a file and translate that" : ""}.`}
        </Notice>
      )}
      {waits && !excess && (
        <Notice tone="info" action={askButton}>
          {`This text has ${count(typed.length)} characters. One of more than ${count(LIVE_CHARACTERS)} is sent only when you ask.`}
        </Notice>
      )}
    </>
  );
}
