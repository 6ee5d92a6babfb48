import { useQuery } from "@tanstack/react-query";
import { jsonLinesQuery } from "../api/queries";
import type { ComparedScore, EvaluatedSentence, EvaluatedSystem, EvaluateResult, MetricScore, Job } from "../api/types";
import { seriesColour } from "../charts/lines";
import { isRaw, RAW_SCORES } from "../jobs/job";
import { OriginBadge } from "../memories/Matches";
import { formatEntries } from "../memories/memory";
import { warningTitle } from "../translate/warnings";
import { RadioGroup, Select } from "../ui/Controls";
import { Badge, Swatch, type Tone } from "../ui/Figures";
import {
  formatCount,
  formatCountOf,
  formatFixed,
  formatPercent,
  formatPValue,
  formatSigned,
  joinSentences,
  NO_VALUE,
  toTitle,
} from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Table, type Column } from "../ui/Table";
import { LabelledSentence, LabelledSentences } from "../ui/Text";
import { useUrlChoice } from "../ui/urlState";
import { diffWords } from "../ui/wordDiff";
import { SentenceList } from "./SentenceList";

/** The result of an evaluation: each system's scores, tested against the first, and its sentences. */
export function EvaluationReport({ job, result }: { job: Job; result: EvaluateResult }) {
  const { systems } = result;
  const metrics = Object.keys(systems[0]!.scores);
  const [metric, choose] = useUrlChoice("metric", metrics);
  // A stored result that does not say is from a release in which TER was an evaluation's only rate of errors.
  const higherIsBetter = result.higher_is_better?.[metric] ?? metric !== "ter";
  const scores = systems.map((system) => system.scores[metric]!);
  const bounds = scores.flatMap((tested) => [tested.score, ...tested.interval]);
  const scoreOf = (system: EvaluatedSystem) => system.scores[metric]!;
  const nameCell = (system: EvaluatedSystem) => (
    <div className="row nowrap">
      <Swatch colour={seriesColour(systems.indexOf(system))} />
      <b>{system.name}</b>
    </div>
  );
  const intervalCell = (system: EvaluatedSystem) => (
    <Interval
      score={scoreOf(system)}
      low={Math.min(...bounds)}
      high={Math.max(...bounds)}
      colour={seriesColour(systems.indexOf(system))}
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
        about={`On ${formatCountOf(result.sentences, "sentence")}, with 95% intervals and a paired bootstrap against the first. ${howTranslated(result)}`}
        actions={metrics.length > 1 && <RadioGroup label="Metric" options={metrics} value={metric} onChange={choose} />}
        flush
      >
        <Table
          label="Scores by system"
          rows={systems}
          rowKey={(_, position) => position}
          columns={[
            { head: "System", cell: nameCell },
            {
              head: toTitle(metric),
              classes: ["number"],
              cell: (system) => <b>{formatFixed(scoreOf(system).score)}</b>,
            },
            {
              head: "Interval",
              classes: ["number"],
              cell: (system) =>
                scoreOf(system)
                  .interval.map((end) => formatFixed(end))
                  .join(" – "),
            },
            { head: "Interval as a bar", classes: ["bare", "minor"], cell: intervalCell },
            systems.length > 1 && {
              head: "Against the first",
              cell: (system) => <Difference higherIsBetter={higherIsBetter} score={scoreOf(system)} />,
            },
            Boolean(result.glossary) && { head: "Terms used", classes: ["number"], cell: termsUsed },
            Boolean(result.memory) && {
              head: "From the memory",
              classes: ["number"],
              cell: ({ from_memory }) => (from_memory == null ? NO_VALUE : formatShare(from_memory, result.sentences)),
            },
          ]}
        />
        <p className="hint card-foot">
          <code>{scores[0]!.signature}</code>
        </p>
      </Card>
      <WarningCounts systems={systems} />
      <Reranking systems={systems} />
      <ScoresByLength systems={systems} metric={metric} />
      {!job.erased && <Sentences job={job.id} systems={systems} />}
    </>
  );
}

/** Returns a sentence that says whether the models translated raw or as they are served. */
function howTranslated(result: EvaluateResult): string {
  if (!result.systems.some((system) => system.model)) return "";
  if (isRaw(result)) return RAW_SCORES;
  const glossary = result.glossary ? `, with the glossary ${result.glossary.name}` : "";
  return joinSentences(`The scores are of what the endpoint serves${glossary}.`, describeMemory(result));
}

/** Returns the sentences that say which memory the models had, and how much of the test was in it. */
function describeMemory({ memory }: EvaluateResult): string | undefined {
  if (!memory) return undefined;
  return joinSentences(
    `The memory ${memory.name} gave ${formatEntries(memory.entries)}.`,
    memory.test_sources > 0 && `It has ${formatCount(memory.test_sources)} of the test's sources.`,
    memory.hidden > 0 && `Hidden because they are test sentences: ${formatEntries(memory.hidden)}.`,
  );
}

const formatShare = (part: number, total: number) =>
  `${formatCount(part)} of ${formatCount(total)} (${formatPercent(part / total)})`;

function termsUsed({ terms }: EvaluatedSystem): string {
  if (!terms) return NO_VALUE;
  return terms.total ? formatShare(terms.used, terms.total) : "None occurs";
}

function WarningCounts({ systems }: { systems: EvaluatedSystem[] }) {
  const models = systems.filter((system) => system.warning_counts);
  const codes = [...new Set(models.flatMap((system) => Object.keys(system.warning_counts!)))];
  if (!codes.length) return null;
  const column = (system: EvaluatedSystem): Column<string> => ({
    head: system.name,
    classes: ["number"],
    cell: (code) => formatCount(system.warning_counts![code] ?? 0),
  });
  return (
    <Card title="Warnings" about="How often each system's translations came with each warning." flush>
      <Table
        label="Warnings by system"
        rows={codes}
        rowKey={(code) => code}
        columns={[{ head: "Warning", cell: warningTitle }, ...models.map(column)]}
      />
    </Card>
  );
}

/** A confidence interval as a bar, on a scale from `low` to `high`. */
function Interval({ score, low, high, colour }: { score: MetricScore; low: number; high: number; colour: string }) {
  const toPercent = (value: number) => (100 * (value - low)) / (high - low || 1);
  const [left, right] = score.interval.map(toPercent) as [number, number];
  return (
    <span className="interval" style={{ color: `var(${colour})` }}>
      <i style={{ left: `${left}%`, width: `${right - left}%` }} />
      <b style={{ left: `${toPercent(score.score)}%` }} />
    </span>
  );
}

/** A system's difference from the first, and whether that is significant. */
function Difference({ score, higherIsBetter }: { score: MetricScore | ComparedScore; higherIsBetter: boolean }) {
  if (!("difference" in score)) return <span className="muted">Baseline</span>;
  const isBetter = higherIsBetter ? score.difference > 0 : score.difference < 0;
  let outcome: { tone: Tone; label: string } = { tone: "plain", label: "not significant" };
  if (score.significant) outcome = isBetter ? { tone: "good", label: "better" } : { tone: "bad", label: "worse" };
  return (
    <div className="row nowrap">
      <Badge tone={outcome.tone}>
        {formatSigned(score.difference)}, {outcome.label}
      </Badge>
      <span className="hint">{formatPValue(score.p_value)}</span>
    </div>
  );
}

/** For each system that reranks, the weights that were tried for its language model. */
function Reranking({ systems }: { systems: EvaluatedSystem[] }) {
  return systems.map(({ name, rerank }) => {
    const metric = Object.keys(rerank?.tried[0] ?? {}).find((key) => key !== "weight");
    if (!rerank || !metric) return null;
    return (
      <Card
        key={name}
        title={`Weight in ${name}`}
        about="The weight of the language model was tuned on the validation corpus."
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
            { head: toTitle(metric), classes: ["number"], cell: (row) => formatFixed(row[metric], 2) },
          ]}
        />
      </Card>
    );
  });
}

function ScoresByLength({ systems, metric }: { systems: EvaluatedSystem[]; metric: string }) {
  const groups = systems[0]!.by_length;
  if (groups.length < 2 || !(metric in groups[0]!)) return null;
  type Group = (typeof groups)[number];
  const column = (system: EvaluatedSystem): Column<Group> => ({
    head: system.name,
    classes: ["number"],
    cell: (group) => formatFixed(system.by_length[groups.indexOf(group)]?.[metric]),
  });
  return (
    <Card title={`${toTitle(metric)} by length`} flush>
      <Table
        label="Scores by length of the source"
        rows={groups}
        rowKey={(group) => group.min_words}
        columns={[
          {
            head: "Words",
            cell: ({ min_words, max_words }) => (max_words ? `${min_words}–${max_words}` : `${min_words} or more`),
          },
          { head: "Sentences", classes: ["number"], cell: (group) => formatCount(group.sentences) },
          ...systems.map(column),
        ]}
      />
    </Card>
  );
}

function toneOfGain(gain: number): Tone {
  if (!gain) return "plain";
  return gain > 0 ? "good" : "bad";
}

/** The sentences on which a chosen system gains or loses most against the first, or a lone system's best and worst. */
function Sentences({ job, systems }: { job: string; systems: EvaluatedSystem[] }) {
  const isOnlySystem = systems.length === 1;
  const comparable = [...systems.keys()].slice(isOnlySystem ? 0 : 1).map(String);
  const orders = isOnlySystem ? ["best", "worst"] : ["gains", "losses"];
  const [chosen, choose] = useUrlChoice("system", comparable, "page");
  const [order, chooseOrder] = useUrlChoice("order", orders, "page");
  const compared = Number(chosen);
  const gain = (row: EvaluatedSentence) => row.chrf[compared]! - (isOnlySystem ? 0 : row.chrf[0]!);
  const controls = (
    <>
      {comparable.length > 1 && (
        <Select
          label="System"
          options={comparable}
          value={chosen}
          onChange={choose}
          labelOf={(position) => systems[Number(position)]!.name}
        />
      )}
      <RadioGroup label="Order" options={orders} value={order} onChange={chooseOrder} />
    </>
  );
  return (
    <SentenceList
      title="Sentences"
      about={
        isOnlySystem
          ? "They are sorted by their chrF."
          : `Where ${systems[compared]!.name} differs most from ${systems[0]!.name}, by chrF.`
      }
      controls={controls}
      query={useQuery(jsonLinesQuery<EvaluatedSentence>(job, "sentences.jsonl"))}
      rank={(row) => (order === orders[0] ? gain(row) : -gain(row))}
      texts={(row) => [row.source, row.outputs[0], row.outputs[compared], ...row.references]}
    >
      {(row) => {
        const { before, after } = diffWords(row.outputs[0]!, row.outputs[compared]!);
        return (
          <>
            <div className="row">
              <Badge tone={isOnlySystem ? "plain" : toneOfGain(gain(row))}>
                {isOnlySystem ? formatFixed(gain(row)) : formatSigned(gain(row))} chrF
              </Badge>
              {row.origins?.[compared] === "memory" && <OriginBadge origin="memory" />}
              {[...new Set(row.warnings?.[compared])].map((code) => (
                <Badge key={code} tone="warn">
                  {warningTitle(code)}
                </Badge>
              ))}
              <span className="hint">Line {formatCount(row.line)}</span>
            </div>
            <LabelledSentences>
              <LabelledSentence label="Source" text={row.source} />
              {!isOnlySystem && <LabelledSentence label="Baseline" text={before} mark="del" />}
              <LabelledSentence label="Output" text={after} />
              <LabelledSentence label="Reference" text={row.references[0]!} />
            </LabelledSentences>
          </>
        );
      }}
    </SentenceList>
  );
}
