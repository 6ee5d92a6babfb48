/** Finds the words in which two texts differ. */

import { diffArrays } from "diff";

/** A stretch of a text that is either all changed or all unchanged. */
export interface TextSpan {
  text: string;
  changed: boolean;
}

// It uses the browser's dictionaries, so that scripts without spaces have words too.
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const splitWords = (text: string) => Array.from(segmenter.segment(text), (part) => part.segment);
const isBlank = (text: string) => !text.trim();

/** Returns both texts as spans. A span is `changed` if the other text lacks its words. */
export function diffWords(before: string, after: string): { before: TextSpan[]; after: TextSpan[] } {
  const parts = diffArrays(splitWords(before), splitWords(after), { maxEditLength: 1000 });
  if (!parts) return { before: [{ text: before, changed: true }], after: [{ text: after, changed: true }] };

  const spansWithout = (edit: "added" | "removed") => {
    const kept = parts.filter((part) => !part[edit]);
    const spans = kept.map((part) => ({ text: part.value.join(""), changed: part.added || part.removed }));
    return joinNeighbours(spans).flatMap(unmarkOuterSpaces);
  };
  return { before: spansWithout("added"), after: spansWithout("removed") };
}

/** Joins neighbouring spans of the same sort. The space between two changes becomes a part of the change. */
function joinNeighbours(spans: TextSpan[]): TextSpan[] {
  const joined: TextSpan[] = [];
  spans.forEach((span, n) => {
    const last = joined.at(-1);
    const liesBetweenChanges = isBlank(span.text) && last?.changed === true && spans[n + 1]?.changed === true;
    const changed = span.changed || liesBetweenChanges;
    if (last?.changed === changed) last.text += span.text;
    else joined.push({ text: span.text, changed });
  });
  return joined;
}

/** Splits the spaces off both ends of a change, unless it has nothing but spaces. */
function unmarkOuterSpaces(span: TextSpan): TextSpan[] {
  if (!span.changed || isBlank(span.text)) return [span];
  const start = span.text.length - span.text.trimStart().length;
  const end = span.text.trimEnd().length;
  return [
    { text: span.text.slice(0, start), changed: false },
    { text: span.text.slice(start, end), changed: true },
    { text: span.text.slice(end), changed: false },
  ].filter(({ text }) => text);
}
