import { useQuery } from "@tanstack/react-query";
import { rowsQuery } from "../api/queries";
import { isRaw, type EvaluatedSentence, type EvaluationResult, type System, type TestedScore } from "../api/results";
import { colour } from "../charts/colours";
import { RAW_SCORES } from "../jobs/facts";
import { changes } from "../ui/changes";
import { Segments, Select } from "../ui/Controls";
import { Badge, Swatch } from "../ui/Figures";
import { count, counted, fixed, merit, NONE, percent, pValue, signed, title } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Table, type Column } from "../ui/Table";
import { Line, Lines } from "../ui/Text";
import { useChoice } from "../ui/view";
import { SentenceList } from "./SentenceList";

export function EvaluationReport({ job, result }: { job: string; result: EvaluationResult }) {
  const { systems } = result;
  const metrics = Object.keys(systems[0]!.scores);
  const [metric, choose] = useChoice("metric", metrics);
  const scores = systems.map((system) => system.scores[metric]!);
  const bounds = scores.flatMap((own) => [own.score, ...own.interval]);
  const of = (system: System) => system.scores[metric]!;
  const name = (system: System) => (
    <div className="row nowrap">
      <Swatch colour={colour(systems.indexOf(system))} />
      <b>{system.name}</b>
    </div>
  );
  const interval = (system: System) => (
    <Interval
      score={of(system)}
      low={Math.min(...bounds)}
      high={Math.max(...bounds)}
      colour={colour(systems.indexOf(system))}
    />
  );
  return (
    <>
      {systems.flatMap((system, n) =>
        system.warnings.map((warning) => (
          <Notice key={n + warning} tone="warn" title={system.name}>
            {warning}
          </Notice>
        )),
      )}
      <Card
        title="Scores"
        about={`On ${counted(result.sentences, "sentence")}, with 95% intervals and a paired bootstrap against the first. ${howTranslated(result)}`}
        actions={metrics.length > 1 && <Segments label="Metric" options={metrics} value={metric} onChange={choose} />}
        flush
      >
        <Table
          label="Scores by system"
          rows={systems}
          rowKey={(_, position) => position}
          columns={[
            { head: "System", cell: name },
            { head: title(metric), as: ["number"], cell: (system) => <b>{fixed(of(system).score)}</b> },
            {
              head: "Interval",
              as: ["number"],
              cell: (system) =>
                of(system)
                  .interval.map((end) => fixed(end))
                  .join(" – "),
            },
            { head: "Interval as a bar", as: ["bare", "minor"], cell: interval },
            systems.length > 1 && {
              head: "Against the first",
              cell: (system) => <Verdict metric={metric} score={of(system)} />,
            },
            Boolean(result.glossary) && { head: "Terms used", as: ["number"], cell: termsUsed },
          ]}
        />
        <p className="hint card-foot">
          <code>{scores[0]!.signature}</code>
        </p>
      </Card>
      <Warnings systems={systems} />
      <Reranking systems={systems} />
      <ByLength systems={systems} metric={metric} />
      <Sentences job={job} systems={systems} />
    </>
  );
}

function howTranslated(result: EvaluationResult): string {
  if (!result.systems.some((system) => system.model)) return "";
  if (isRaw(result)) return RAW_SCORES;
  const glossary = result.glossary ? `, with the glossary ${result.glossary.name}` : "";
  return `The scores are of what the endpoint serves${glossary}.`;
}

function termsUsed({ terms }: System): string {
  if (!terms) return NONE;
  return terms.total ? `${count(terms.used)} of ${count(terms.total)} (${percent(terms.share)})` : "None occurs";
}

function Warnings({ systems }: { systems: System[] }) {
  const models = systems.filter((system) => system.warning_counts);
  const codes = [...new Set(models.flatMap((system) => Object.keys(system.warning_counts!)))];
  if (!codes.length) return null;
  const column = (system: System): Column<string> => ({
    head: system.name,
    as: ["number"],
    cell: (code) => count(system.warning_counts![code] ?? 0),
  });
  return (
    <Card title="Warnings" about="How often the translations came with each." flush>
      <Table
        label="Warnings by system"
        rows={codes}
        rowKey={(code) => code}
        columns={[{ head: "Warning", cell: title }, ...models.map(column)]}
      />
    </Card>
  );
}

function Interval({ score, low, high, colour }: { score: TestedScore; low: number; high: number; colour: string }) {
  const place = (value: number) => (100 * (value - low)) / (high - low || 1);
  const [left, right] = score.interval.map(place) as [number, number];
  return (
    <span className="interval" style={{ color: `var(${colour})` }}>
      <i style={{ left: `${left}%`, width: `${right - left}%` }} />
      <b style={{ left: `${place(score.score)}%` }} />
    </span>
  );
}

function Verdict({ metric, score }: { metric: string; score: TestedScore }) {
  if (score.difference === undefined) return <span className="muted">Baseline</span>;
  const better = merit(metric, score.difference) > 0;
  return (
    <div className="row nowrap">
      <Badge tone={!score.significant ? "plain" : better ? "good" : "bad"}>
        {signed(score.difference)}, {!score.significant ? "not significant" : better ? "better" : "worse"}
      </Badge>
      <span className="hint">{pValue(score.p_value!)}</span>
    </div>
  );
}

function Reranking({ systems }: { systems: System[] }) {
  return systems.map(({ name, rerank }) => {
    const metric = Object.keys(rerank?.tried[0] ?? {}).find((key) => key !== "weight");
    if (!rerank || !metric) return null;
    return (
      <Card
        key={name}
        title={`Weight in ${name}`}
        about="The language model's, as tuned on the validation corpus."
        flush
      >
        <Table
          label="Scores by weight"
          rows={rerank.tried}
          rowKey={(row) => row.weight!}
          columns={[
            {
              head: "Weight",
              cell: ({ weight }) => (
                <>
                  {weight} {weight === rerank.weight && <Badge tone="good">Chosen</Badge>}
                </>
              ),
            },
            { head: title(metric), as: ["number"], cell: (row) => fixed(row[metric], 2) },
          ]}
        />
      </Card>
    );
  });
}

function ByLength({ systems, metric }: { systems: System[]; metric: string }) {
  const groups = systems[0]!.by_length;
  if (groups.length < 2 || !(metric in groups[0]!)) return null;
  type Group = (typeof groups)[number];
  const column = (system: System): Column<Group> => ({
    head: system.name,
    as: ["number"],
    cell: (group) => fixed(system.by_length[groups.indexOf(group)]?.[metric]),
  });
  return (
    <Card title={`${title(metric)} by length`} flush>
      <Table
        label="Scores by length of the source"
        rows={groups}
        rowKey={(group) => group.min_words}
        columns={[
          {
            head: "Words",
            cell: ({ min_words, max_words }) => (max_words ? `${min_words}–${max_words}` : `${min_words} or more`),
          },
          { head: "Sentences", as: ["number"], cell: (group) => count(group.sentences) },
          ...systems.map(column),
        ]}
      />
    </Card>
  );
}

function Sentences({ job, systems }: { job: string; systems: System[] }) {
  const alone = systems.length === 1;
  const others = [...systems.keys()].slice(alone ? 0 : 1).map(String);
  const orders = alone ? ["best", "worst"] : ["gains", "losses"];
  const [chosen, choose] = useChoice("system", others, "page");
  const [order, chooseOrder] = useChoice("order", orders, "page");
  const n = Number(chosen);
  const gain = (row: EvaluatedSentence) => row.chrf[n]! - (alone ? 0 : row.chrf[0]!);
  const controls = (
    <>
      {others.length > 1 && (
        <Select
          label="System"
          options={others}
          value={chosen}
          onChange={choose}
          name={(own) => systems[Number(own)]!.name}
        />
      )}
      <Segments label="Order" options={orders} value={order} onChange={chooseOrder} />
    </>
  );
  return (
    <SentenceList
      title="Sentences"
      about={alone ? "By their chrF." : `Where ${systems[n]!.name} differs most from ${systems[0]!.name}, by chrF.`}
      controls={controls}
      query={useQuery(rowsQuery<EvaluatedSentence>(job, "sentences.jsonl"))}
      rank={(row) => (order === orders[0] ? gain(row) : -gain(row))}
      texts={(row) => [row.source, row.outputs[0], row.outputs[n], ...row.references]}
    >
      {(row) => {
        const [before, after] = changes(row.outputs[0]!, row.outputs[n]!);
        return (
          <>
            <div className="row">
              <Badge tone={alone || !gain(row) ? "plain" : gain(row) > 0 ? "good" : "bad"}>
                {(alone ? fixed : signed)(gain(row))} chrF
              </Badge>
              {[...new Set(row.warnings?.[n])].map((code) => (
                <Badge key={code} tone="warn">
                  {title(code)}
                </Badge>
              ))}
              <span className="hint">Line {count(row.line)}</span>
            </div>
            <Lines>
              <Line label="Source" text={row.source} />
              {!alone && <Line label="Baseline" text={before} mark="del" />}
              <Line label="Output" text={after} />
              <Line label="Reference" text={row.references[0]!} />
            </Lines>
          </>
        );
      }}
    </SentenceList>
  );
}
