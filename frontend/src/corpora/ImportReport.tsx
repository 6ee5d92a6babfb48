import { useState } from "react";
import { Link } from "react-router";
import { useAllows } from "../api/session";
import type { Corpus } from "../api/types";
import { describeShape } from "../images/pictures";
import { Stat, Stats } from "../ui/Figures";
import { formatCount, toWords } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { LabelledSentence, LabelledSentences } from "../ui/Text";
import { ImportAgain } from "./ImportForm";
import { FORMAT_LABELS, SEPARATOR_LABELS } from "./importOptions";

type Report = NonNullable<Corpus["report"]>;

const LISTED_LINES = 20;
const ORIGINS = {
  given: "as given",
  declared: "as the file declares",
  assumed: "assumed",
  file_name: "from the file's name",
  text: "told from the text",
};

/** Returns a note such as "Lines 3, 7", if there are any lines. */
export function listLines(lines: number[] = []): string | undefined {
  if (!lines.length) return undefined;
  const listed = lines.slice(0, LISTED_LINES).join(", ");
  return `${lines.length > 1 ? "Lines" : "Line"} ${listed}${lines.length > LISTED_LINES ? " and more" : ""}`;
}

function describeFile({ name, encoding, lines_before }: NonNullable<Report["files"]>[number]): string {
  const details = [encoding, lines_before && `after line ${lines_before}`].filter(Boolean);
  return details.length ? `${name} (${details.join(", ")})` : name;
}

/** What an import has read, left out and warned of. */
export function ImportReport({ corpus }: { corpus: Corpus }) {
  const { size, report, target_language, job_id } = corpus;
  const images = report?.images;
  return (
    <>
      {report?.warnings?.map((warning, n) => (
        <Notice key={n} tone="warn">
          {warning}
        </Notice>
      ))}
      <Stats>
        <Stat
          label={target_language ? "Pairs" : images ? "Images" : "Sentences"}
          note={images && describeShape(images.shape)}
        >
          {formatCount(size ?? 0)}
        </Stat>
        {images && <Stat label="Labels">{formatCount(images.labels?.length ?? 0)}</Stat>}
        {report && !images && (
          <Stat label={report.format === "text" ? "Lines read" : "Entries read"}>{formatCount(report.lines ?? 0)}</Stat>
        )}
        {report && !images && (
          <Stat label="Dropped as blank" note={listLines(report.blank_lines)}>
            {formatCount(report.blank_pairs ?? 0)}
          </Stat>
        )}
        {Object.entries(report?.skipped ?? {}).map(([cause, skipped]) => (
          <Stat key={cause} label={`Skipped: ${toWords(cause)}`} note={listLines(report?.skipped_lines?.[cause])}>
            {formatCount(skipped)}
          </Stat>
        ))}
        {job_id && (
          <Stat label="Made by">
            <Link to={`/jobs/${job_id}`}>A job</Link>
          </Stat>
        )}
      </Stats>
      {report && <ReadingDetails corpus={corpus} report={report} />}
    </>
  );
}

/** The format, options and languages with which a corpus was read, and the button to read it another way. */
function ReadingDetails({ corpus, report }: { corpus: Corpus; report: Report }) {
  const [showsForm, setShowsForm] = useState(false);
  const { format, files, separator, sheet, header, columns, fields, declared_languages } = report;
  const { source_language_origin: sourceOrigin, target_language_origin: targetOrigin } = report;
  const formats = new Set([format, ...(files ?? []).map((file) => file.format)]);
  const textsByLabel = {
    Format: [...formats].flatMap((name) => (name ? FORMAT_LABELS[name] : [])).join(", "),
    Files: files?.map(describeFile).join(", "),
    Sheet: sheet,
    Separator: separator && (SEPARATOR_LABELS[separator] ?? separator),
    Header: typeof header === "boolean" && (header ? "Yes" : "No"),
    Columns: columns?.join(", "),
    Fields: fields?.join(", "),
    Source: sourceOrigin && `${corpus.source_language}, ${ORIGINS[sourceOrigin]}`,
    Target: targetOrigin && `${corpus.target_language}, ${ORIGINS[targetOrigin]}`,
    Declared: declared_languages?.join(", "),
  };
  const formButton = useAllows("train") && (
    <button aria-expanded={showsForm} onClick={() => setShowsForm(!showsForm)}>
      Read another way
    </button>
  );
  return (
    <>
      <Card title="How it was read" actions={formButton}>
        <LabelledSentences>
          {Object.entries(textsByLabel).map(
            ([label, text]) => text && <LabelledSentence key={label} {...{ label, text }} />,
          )}
        </LabelledSentences>
      </Card>
      {showsForm && <ImportAgain corpus={corpus} onDone={() => setShowsForm(false)} />}
    </>
  );
}
