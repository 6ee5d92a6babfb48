import type { TranslationWarning } from "../api/types";
import { toTitle } from "../ui/format";

const MAX_EXCERPT = 120; // code points

/** Returns the heading for the warnings of one code. */
export const warningTitle = (code: string) => (code === "term_forbidden" ? "Forbidden term" : toTitle(code));

/**
 * Returns the line, the column and the words that a warning is about. `source` begins at `firstLine`, counted from 1.
 */
export function locateWarning(
  { start, end }: Pick<TranslationWarning, "start" | "end">,
  source: string,
  firstLine: number,
) {
  const characters = Array.from(source); // the service counts code points
  const before = characters.slice(0, start);
  const excerpt = characters.slice(start, end);
  return {
    line: firstLine + before.filter((character) => character === "\n").length,
    column: start - before.lastIndexOf("\n"),
    excerpt: excerpt.slice(0, MAX_EXCERPT).join("") + (excerpt.length > MAX_EXCERPT ? "…" : ""),
  };
}
