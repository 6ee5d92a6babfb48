import { useState } from "react";
import { Link } from "react-router";
import { useAllows } from "../api/session";
import type { Corpus } from "../api/types";
import { shapeName } from "../images/facts";
import { Stat, Stats } from "../ui/Figures";
import { count, words } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Line, Lines } from "../ui/Text";
import { ImportAgain } from "./ImportAgain";
import { FORMATS, SEPARATORS } from "./options";

type Report = NonNullable<Corpus["report"]>;

const LISTED_LINES = 20;
const ORIGINS = {
  given: "as given",
  declared: "as the file declares",
  assumed: "assumed",
  file_name: "from the file's name",
  text: "told from the text",
};

function listLines(lines: number[] = []): string | false {
  const listed = lines.slice(0, LISTED_LINES).join(", ") + (lines.length > LISTED_LINES ? " and more" : "");
  return lines.length > 0 && `${lines.length > 1 ? "Lines" : "Line"} ${listed}`;
}

function describeFile({ name, encoding, lines_before }: NonNullable<Report["files"]>[number]): string {
  const facts = [encoding, lines_before && `after line ${lines_before}`].filter(Boolean);
  return facts.length ? `${name} (${facts.join(", ")})` : name;
}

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
          note={images && shapeName(images.shape)}
        >
          {count(size ?? 0)}
        </Stat>
        {images && <Stat label="Labels">{count(images.labels?.length ?? 0)}</Stat>}
        {report && !images && (
          <Stat label={report.format === "text" ? "Lines read" : "Entries read"}>{count(report.lines ?? 0)}</Stat>
        )}
        {report && !images && (
          <Stat label="Dropped as blank" note={listLines(report.blank_lines)}>
            {count(report.blank_pairs ?? 0)}
          </Stat>
        )}
        {Object.entries(report?.skipped ?? {}).map(([cause, skipped]) => (
          <Stat key={cause} label={`Skipped: ${words(cause)}`} note={listLines(report?.skipped_lines?.[cause])}>
            {count(skipped)}
          </Stat>
        ))}
        {job_id && (
          <Stat label="Made by">
            <Link to={`/jobs/${job_id}`}>A job</Link>
          </Stat>
        )}
      </Stats>
      {report && <HowRead corpus={corpus} report={report} />}
    </>
  );
}

function HowRead({ corpus, report }: { corpus: Corpus; report: Report }) {
  const [again, setAgain] = useState(false);
  const { format, files, separator, sheet, header, columns, fields, declared_languages } = report;
  const { source_language_origin: source, target_language_origin: target } = report;
  const facts = {
    Format: [...new Set([format, ...(files ?? []).map((file) => file.format)])]
      .flatMap((own) => (own ? FORMATS[own] : []))
      .join(", "),
    Files: files?.map(describeFile).join(", "),
    Sheet: sheet,
    Separator: separator && (SEPARATORS[separator] ?? separator),
    Header: typeof header === "boolean" && (header ? "Yes" : "No"),
    Columns: columns?.join(", "),
    Fields: fields?.join(", "),
    Source: source && `${corpus.source_language}, ${ORIGINS[source]}`,
    Target: target && `${corpus.target_language}, ${ORIGINS[target]}`,
    Declared: declared_languages?.join(", "),
  };
  const change = useAllows("train") && (
    <button aria-expanded={again} onClick={() => setAgain(!again)}>
      Read another way
    </button>
  );
  return (
    <>
      <Card title="How it was read" actions={change}>
        <Lines>{Object.entries(facts).map(([label, text]) => text && <Line key={label} {...{ label, text }} />)}</Lines>
      </Card>
      {again && <ImportAgain corpus={corpus} onDone={() => setAgain(false)} />}
    </>
  );
}
