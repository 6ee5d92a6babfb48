import type { AttackResult, Damage } from "../api/results";
import { Chart } from "../charts/Chart";
import { colour } from "../charts/colours";
import type { Line } from "../charts/lines";
import { Segments } from "../ui/Controls";
import { Stat, Stats } from "../ui/Figures";
import { counted, fixed, percent, pValue, title } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { useChoice } from "../ui/view";
import { WorstSentences } from "./WorstSentences";

const METRICS = ["bleu", "chrf"] as const;
type Metric = (typeof METRICS)[number];
type Row = Damage & { name: string };

export function AttackReport({ job, result }: { job: string; result: AttackResult }) {
  const [metric, choose] = useChoice("metric", METRICS);
  const { clean, attacked, baseline, corpus_decrease } = result;
  const rows = rowsOf(result);
  const servedClean = rows.find((row) => row.served)?.served?.clean;
  return (
    <>
      {result.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {result.space === "embedding" && (
        <Notice tone="info">The edits are to embeddings. No text gives these translations.</Notice>
      )}
      <Stats>
        <Stat label={`Clean ${title(metric)}`} note={`Raw, on ${counted(result.sentences, "sentence")}`}>
          {fixed(clean[metric])}
        </Stat>
        <Stat label="Under attack" note={`Raw, ${change(corpus_decrease[metric])}, ${pValue(result.p_value[metric])}`}>
          {fixed(attacked[metric])}
        </Stat>
        {servedClean && (
          <Stat label="Served, clean" note="As clients get it">
            {fixed(servedClean[metric])}
          </Stat>
        )}
        {result.served && (
          <Stat label="Served, under noise" note={change(result.served.corpus_decrease[metric])}>
            {fixed(result.served.attacked[metric])}
          </Stat>
        )}
        {baseline && (
          <Stat label="Under random edits" note={`Against the attack, ${pValue(baseline.p_value[metric])}`}>
            {fixed(baseline.attacked[metric])}
          </Stat>
        )}
        <Stat
          label="Tokens edited"
          note={result.source_chrf !== null && `Sources keep a chrF of ${fixed(result.source_chrf, 0)}`}
        >
          {percent(result.edit_rate)}
        </Stat>
        {result.success_rate !== null && (
          <Stat label="Success rate" note="Output hurt more than input">
            {percent(result.success_rate)}
          </Stat>
        )}
      </Stats>
      <Card
        title="Damage"
        about={
          result.curve
            ? "The steeper a line, the less it takes to break the model."
            : "For a curve of several strengths, attack with the method “suite”."
        }
        actions={<Segments label="Metric" options={METRICS} value={metric} onChange={choose} />}
      >
        <div className="halves">
          {result.curve && (
            <Chart
              title={`${title(metric)} under attack`}
              xName="% of tokens edited"
              lines={damageCurves(result, metric)}
              grounded
              height={360}
            />
          )}
          <DamageTable rows={rows} metric={metric} clean={Math.max(clean[metric], attacked[metric])} />
        </div>
      </Card>
      <WorstSentences job={job} />
    </>
  );
}

const change = (lost: number) => `${percent(Math.abs(lost))} ${lost < 0 ? "gained" : "lost"}`;

/** A line for each method, from the clean score. */
function damageCurves(result: AttackResult, metric: Metric): Line[] {
  const points = result.curve ?? [];
  return [...new Set(points.map((point) => point.method))].map((method, n) => {
    const own = points.filter((point) => point.method === method).sort((one, other) => one.edit_rate - other.edit_rate);
    const scores = new Map([
      [0, result.clean[metric]],
      ...own.map((p) => [100 * p.edit_rate, p.attacked[metric]] as const),
    ]);
    return { label: title(method), colour: colour(n), xs: [...scores.keys()], ys: [...scores.values()] };
  });
}

function rowsOf(result: AttackResult): Row[] {
  const strength = (rate?: number, edits = 0) =>
    rate === undefined ? counted(edits, "edit") : `${percent(rate)} of words`;
  return [
    { ...result, name: result.curve ? "Worst for each sentence" : title(result.method) },
    ...(result.baseline ? [{ ...result.baseline, name: title(result.baseline.method) }] : []),
    ...(result.curve ?? []).map((point) => ({
      ...point,
      name: `${title(point.method)}, ${strength(point.rate, point.max_edits)}`,
    })),
    ...Object.entries(result.by_kind ?? {}).map(([kind, own]) => ({ ...own, name: title(kind).replaceAll("+", ", ") })),
  ];
}

function DamageTable({ rows, metric, clean }: { rows: Row[]; metric: Metric; clean: number }) {
  const bar = (row: Row) => (
    <span className="bar">
      <i style={{ width: `${Math.min(100, (100 * row.attacked[metric]) / (clean || 1))}%` }} />
    </span>
  );
  return (
    <div className="dense">
      <Table
        label="Damage by attack"
        rows={rows}
        rowKey={(_, position) => position}
        columns={[
          { head: "Attack", cell: (row) => row.name },
          { head: "Share of the clean score", as: ["bare", "minor"], cell: bar },
          { head: `Raw ${title(metric)}`, as: ["number"], cell: (row) => <b>{fixed(row.attacked[metric])}</b> },
          rows.some((row) => row.served) && {
            head: "Served",
            as: ["number"],
            cell: (row) => fixed(row.served?.attacked[metric]),
          },
          { head: "Edited", as: ["number"], cell: (row) => percent(row.edit_rate) },
          { head: "Success", as: ["number"], cell: (row) => percent(row.success_rate) },
        ]}
      />
    </div>
  );
}
