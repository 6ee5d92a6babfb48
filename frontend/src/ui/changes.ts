import { diffArrays } from "diff";

export interface Run {
  text: string;
  changed: boolean;
}

// By the browser's dictionaries, so that scripts without spaces have words too.
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const split = (text: string) => Array.from(segmenter.segment(text), (part) => part.segment);
const isBlank = (text: string) => !text.trim();

/** Each text as runs of words, which are `changed` where the other lacks them. */
export function changes(before: string, after: string): [Run[], Run[]] {
  const parts = diffArrays(split(before), split(after), { maxEditLength: 1000 });
  if (!parts) return [[{ text: before, changed: true }], [{ text: after, changed: true }]];
  const side = (other: "added" | "removed") =>
    joined(
      parts
        .filter((part) => !part[other])
        .map((part) => ({ text: part.value.join(""), changed: part.added || part.removed })),
    );
  return [side("added"), side("removed")];
}

/** A change runs from its first word to its last, unless it is to spaces alone. */
function joined(runs: Run[]): Run[] {
  const merged: Run[] = [];
  runs.forEach(({ text, changed }, n) => {
    const last = merged.at(-1);
    changed ||= isBlank(text) && last?.changed === true && runs[n + 1]?.changed === true;
    if (last?.changed === changed) last.text += text;
    else merged.push({ text, changed });
  });
  return merged.flatMap((run) => {
    if (!run.changed || isBlank(run.text)) return run;
    const [start, end] = [run.text.length - run.text.trimStart().length, run.text.trimEnd().length];
    const parts = [run.text.slice(0, start), run.text.slice(start, end), run.text.slice(end)];
    return parts.flatMap((text, n) => (text ? { text, changed: n === 1 } : []));
  });
}
