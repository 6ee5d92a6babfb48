import { useQuery } from "@tanstack/react-query";
import { cache } from "../api/cache";
import { artifactsQuery, rowsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { Fold } from "../recipes/Fields";
import { count } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { Sentence } from "../ui/Text";

interface Dropped {
  corpus: string;
  line: number;
  source: string;
  target: string;
}

interface Report {
  pairs: number;
  kept: number;
  rules: Record<string, { dropped: number; examples: Dropped[] }>;
  warnings: string[];
}

const ARTIFACT = "cleaning.json";
const RULES: Record<string, string> = {
  duplicates: "Duplicates",
  too_long: "Too long",
  length_ratio: "Unequal lengths",
  untranslated: "Untranslated copies",
  overlap: "Also in validation",
};

/** The result has the report. Until there is one, an artifact does, from before the first update. */
export function Cleaning({ job }: { job: Job }) {
  const final = (job.result as { cleaning?: Report } | null)?.cleaning;
  const artifact = rowsQuery<Report>(job.id, ARTIFACT);
  const awaited = !job.result && job.attempt > 0 && !cache.getQueryData(artifact.queryKey);
  const files = useQuery({ ...artifactsQuery(job.id), enabled: awaited }).data;
  const written = Boolean(files?.some(({ path }) => path === ARTIFACT));
  const fetched = useQuery({ ...artifact, enabled: awaited && written }).data;
  const report = final ?? fetched?.[0];
  if (!report) return null;
  const rules = Object.entries(report.rules).map(([rule, own]) => ({ name: RULES[rule] ?? rule, ...own }));
  const spared = rules.filter(({ dropped }) => !dropped).map(({ name }) => name.toLowerCase());
  return (
    <Card title="Cleaning" about={`Kept ${count(report.kept)} of ${count(report.pairs)} training pairs.`}>
      <div className="stack">
        {report.warnings.map((warning) => (
          <Notice key={warning} tone="warn">
            {warning}
          </Notice>
        ))}
        {rules.map(
          ({ name, dropped, examples }) =>
            dropped > 0 && (
              <Fold key={name} summary={`${name}: ${count(dropped)}`} faulty={false}>
                <Examples label={`${name}: the first pairs`} rows={examples} />
              </Fold>
            ),
        )}
        {spared.length > 0 && <p className="hint">None dropped as: {spared.join(", ")}.</p>}
      </div>
    </Card>
  );
}

function Examples({ label, rows }: { label: string; rows: Dropped[] }) {
  return (
    <Table
      label={label}
      rows={rows}
      rowKey={(_, position) => position}
      columns={[
        {
          head: "Line",
          as: ["tight", "minor"],
          cell: ({ corpus, line }) => <span className="muted">{`${corpus}, ${count(line)}`}</span>,
        },
        { head: "Source", as: ["text"], cell: ({ source }) => <Sentence text={source} /> },
        { head: "Target", as: ["text"], cell: ({ target }) => <Sentence text={target} /> },
      ]}
    />
  );
}
