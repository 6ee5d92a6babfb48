/** One segment, with its source and its translation side by side. The current one can be edited. */

import { useEffect, useId, useRef } from "react";
import type { DocumentTask } from "../api/types";
import { Matches, OriginBadge } from "../memories/Matches";
import { Badge } from "../ui/Figures";
import { formatCount, formatCountOf, formatQuality } from "../ui/format";
import { Notice } from "../ui/States";
import type { Segment } from "./queries";
import type { Command } from "./shortcuts";
import type { Edits } from "./useEdits";

const RIGHT_TO_LEFT_SCRIPTS = ["Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"];
const CODE = /(<\/?[A-Za-z][^<>]{0,200}>|%(?:\d+\$|\(\w+\))?[\d.]*l{0,2}[sdiuf]|\{\w*\})/;

interface SegmentRowProps {
  task: DocumentTask;
  segment: Segment;
  edits: Edits;
  isCurrent: boolean;
  onChoose: () => void;
  onCommand: (command: Command) => void;
}

export function SegmentRow(props: SegmentRowProps) {
  const { task, segment, edits, isCurrent, onChoose } = props;
  const { number, context, warnings } = segment;
  const draft = edits.drafts[number];
  return (
    <li className="segment" aria-label={`Segment ${number}`} aria-current={isCurrent}>
      <div className="segment-head hint">
        <span>
          {number} · line {formatCount(segment.line)}
          {context && " · "}
          <bdi>{context}</bdi>
        </span>
        <span className="row">
          {warnings.length > 0 && <Badge tone="warn">{formatCountOf(warnings.length, "warning")}</Badge>}
          <Status segment={segment} edits={edits} />
        </span>
      </div>
      <p className="sentence" {...writing(task.source_language)}>
        <WithCodes text={segment.source} />
      </p>
      {isCurrent ? (
        <Editor {...props} />
      ) : (
        <button type="button" className="sentence" tabIndex={-1} onClick={onChoose} {...writing(task.target_language)}>
          <WithCodes text={draft?.text ?? segment.target} />
        </button>
      )}
    </li>
  );
}

function Status({ segment, edits }: { segment: Segment; edits: Edits }) {
  const { number, state } = segment;
  if (edits.saving[number]) return <Badge tone="info">Saving</Badge>;
  if (edits.errors[number]) return <Badge tone="bad">Not saved</Badge>;
  if (edits.drafts[number]) return <Badge tone="warn">Not yet accepted</Badge>;
  if (state !== "unreviewed") return <Badge tone="good">{state === "edited" ? "Edited" : "Accepted"}</Badge>;
  return (
    <>
      {segment.revision > 0 && <Badge tone="info">Translated again</Badge>}
      <OriginBadge origin={segment.origin} />
      <span>Estimated quality {formatQuality(segment.confidence)}</span>
    </>
  );
}

/** The field for the current segment's translation, and below it all that helps to judge that. */
function Editor({ task, segment, edits, onCommand }: SegmentRowProps) {
  const { number, source, target, terms, warnings, reviewer } = segment;
  const [draft, error] = [edits.drafts[number], edits.errors[number]];
  const field = useRef<HTMLTextAreaElement>(null);
  const helpId = useId();
  useEffect(() => {
    const textArea = field.current!;
    textArea.focus({ preventScroll: true });
    textArea.setSelectionRange(textArea.value.length, textArea.value.length);
    textArea.closest("li")!.scrollIntoView({ block: "nearest" });
  }, []);
  function take(text: string) {
    if (!edits.saving[number]) edits.type(segment, text);
    field.current?.focus();
  }
  const acceptAnyway = error?.message.includes("'force'") && (
    <button type="button" onClick={() => onCommand({ name: "accept", force: true })}>
      Accept anyway <kbd>Ctrl+Shift+Enter</kbd>
    </button>
  );
  return (
    <>
      <textarea
        ref={field}
        aria-label={`Translation of segment ${number}`}
        aria-describedby={helpId}
        aria-invalid={Boolean(error)}
        {...writing(task.target_language)}
        readOnly={edits.saving[number]}
        value={draft?.text ?? target}
        onChange={(event) => edits.type(segment, event.target.value)}
      />
      <div className="segment-help stack" id={helpId}>
        {error && (
          <Notice tone="bad" action={acceptAnyway}>
            {error.message}
          </Notice>
        )}
        {draft && draft.revision !== segment.revision && (
          <p className="hint">
            Meanwhile it has become: <bdi>{target}</bdi>
          </p>
        )}
        {warnings.map(({ message, subject }, n) => (
          <Notice key={n} tone="warn">
            {message.includes(subject) ? message : `${message} “\u2068${subject}\u2069”`}
          </Notice>
        ))}
        {terms.length > 0 && (
          <ul className="terms" aria-label="Terms of the glossary">
            {terms.map(([term, translation], n) => (
              <li key={n}>
                <Badge tone="info">Term</Badge> <bdi>{term}</bdi> → <bdi>{translation}</bdi>
              </li>
            ))}
          </ul>
        )}
        <Matches source={source} matches={segment.matches} onUse={take} />
        <div className="row apart">
          <span className="hint">
            {reviewer && "Reviewed by "}
            <bdi>{reviewer}</bdi>
          </span>
          <button type="button" className="primary" onClick={() => onCommand({ name: "accept", force: false })}>
            Accept
          </button>
        </div>
      </div>
    </>
  );
}

/** A text whose tags and placeholders are set off, and keep their own direction within right-to-left words. */
function WithCodes({ text }: { text: string }) {
  return text.split(CODE).map((part, n) =>
    n % 2 ? (
      <bdi key={n} dir="ltr" className="inline-code">
        {part}
      </bdi>
    ) : (
      part
    ),
  );
}

/** Returns the attributes for a text in this language. Its first letter, which may be a tag's, cannot tell them. */
function writing(language: string): { lang?: string; dir: string } {
  try {
    const { script } = new Intl.Locale(language).maximize();
    return script ? { lang: language, dir: RIGHT_TO_LEFT_SCRIPTS.includes(script) ? "rtl" : "ltr" } : { dir: "auto" };
  } catch {
    return { dir: "auto" };
  }
}
