/** What a translation memory has contributed to a translation. */

import { memo } from "react";
import type { Match, Translation } from "../api/types";
import { Badge } from "../ui/Figures";
import { Sentence } from "../ui/Text";
import { diffWords } from "../ui/wordDiff";
import { formatSimilarity, nearestPassage } from "./similarity";

/** A badge that says whether a translation is the memory's own or the model's. */
export function OriginBadge({ origin }: { origin: Translation["origin"] }) {
  return origin === "memory" ? <Badge tone="good">From the memory</Badge> : <Badge>From the model</Badge>;
}

/** A badge with the similarity of a match. */
export function SimilarityBadge({ similarity }: { similarity: number }) {
  return <Badge tone={similarity === 1 ? "good" : "info"}>{formatSimilarity(similarity)}</Badge>;
}

interface MatchesProps {
  /** The text that was translated. */
  source: string;
  matches: Match[];
  /** Called with a match's translation when the user takes it. Without this, no button offers that. */
  onUse?: (target: string) => void;
}

/** The entries that are like a source, each with its similarity, and with the words marked that the source lacks. */
export const Matches = memo(function Matches({ source, matches, onUse }: MatchesProps) {
  if (!matches.length) return null;
  return (
    <ul className="matches" aria-label="Matches in the memory">
      {matches.map((match, n) => (
        <li key={n}>
          <SimilarityBadge similarity={match.similarity} />
          <div>
            <Sentence text={diffWords(nearestPassage(source, match.source), match.source).after} />
            <Sentence text={match.target} />
          </div>
          {onUse && (
            <button
              type="button"
              className="link"
              aria-label={`Use match ${n + 1}`}
              onClick={() => onUse(match.target)}
            >
              Use
            </button>
          )}
        </li>
      ))}
    </ul>
  );
});
