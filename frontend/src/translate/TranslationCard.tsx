import type { Translation, TranslationWarning } from "../api/types";
import { Matches, OriginBadge } from "../memories/Matches";
import { CopyButton } from "../ui/Controls";
import { formatQuality, formatSigned, joinSentences } from "../ui/format";
import { Card } from "../ui/Page";
import { ErrorNotice, Loading, Notice } from "../ui/States";
import { Sentence } from "../ui/Text";
import { diffWords } from "../ui/wordDiff";
import { Correction, useMayWrite } from "./Correction";
import type { useTranslation } from "./useTranslation";
import { locateWarning } from "./warnings";

type Side = ReturnType<typeof useTranslation>;

interface TranslationCardProps {
  label: string;
  side: Side;
  /** The second model's translations. Words that differ from them are marked. */
  against?: Pick<Translation, "text">[];
}

/** One model's translations, with their origins, matches, alternatives and warnings. */
export function TranslationCard({
  label,
  side: { hasInput, response, error, isFetching },
  against,
}: TranslationCardProps) {
  const mayWrite = useMayWrite(response?.memory);
  const copyButton = response && <CopyButton text={response.translations.map(({ text }) => text).join("\n")} />;
  return (
    <Card
      title={label ? `Translation by ${label}` : "Translation"}
      about={response && describe(response)}
      actions={copyButton}
    >
      <div className="stack output" aria-live="polite" aria-busy={isFetching}>
        <ErrorNotice error={error} />
        {!hasInput && <p className="muted">The translation will appear here.</p>}
        {hasInput && !response && !error && <Loading />}
        {response?.translations.map((translation, n) => {
          const { text, origin = "model", confidence, matches = [], warning_details } = translation;
          const { memory, request } = response;
          const source = request.text[n]!;
          const context = request.context ?? "";
          if (!text.trim() && !source.trim()) return null;
          return (
            <div key={n}>
              <Sentence text={diffWords(against?.[n]?.text ?? text, text).after} />
              {memory && mayWrite !== undefined && (
                <Correction key={`${memory} ${source}`} {...{ memory, mayWrite, source, context, translation }}>
                  <OriginBadge origin={origin} />
                  {request.text.length > 1 && <span className="hint">Quality {formatQuality(confidence)}</span>}
                </Correction>
              )}
              <Matches source={source} matches={matches} />
              <Alternatives translation={translation} />
              {warning_details.map((warning, index) => (
                <WarningNotice key={index} warning={warning} source={source} firstLine={n + 1} />
              ))}
            </div>
          );
        })}
      </div>
    </Card>
  );
}

/** Returns the sentences that give the lowest estimate of quality among the translations, and name their memory. */
function describe({ translations, memory, request }: NonNullable<Side["response"]>): string {
  const confidences = translations.filter((_, n) => request.text[n]?.trim()).map(({ confidence }) => confidence);
  const estimate = `${formatQuality(Math.min(...confidences))}${confidences.length > 1 ? " or more" : ""}`;
  return joinSentences(
    confidences.length > 0 && `Estimated quality: ${estimate}, as the expected chrF from 0 to 1.`,
    memory && `With the memory ${memory}.`,
  );
}

function Alternatives({ translation }: { translation: Pick<Translation, "text" | "score" | "alternatives"> }) {
  const { text, score, alternatives } = translation;
  if (!alternatives.length) return null;
  return (
    <ul className="alternatives" aria-label="Alternatives">
      {alternatives.map((alternative, rank) => (
        <li key={rank}>
          <Sentence text={diffWords(text, alternative.text).after} />
          <span className="hint" title="How far its score is from that of the best translation">
            {formatSigned(alternative.score - score, 2)}
          </span>
        </li>
      ))}
    </ul>
  );
}

/** A warning about a translation, with its place in the source. */
function WarningNotice({
  warning,
  source,
  firstLine,
}: {
  warning: TranslationWarning;
  source: string;
  firstLine: number;
}) {
  const { line, column, excerpt } = locateWarning(warning, source, firstLine);
  return (
    <div>
      <Notice tone="warn">{warning.message}</Notice>
      <p className="hint">
        Line {line}, column {column}: <q dir="auto">{excerpt}</q>
      </p>
    </div>
  );
}
