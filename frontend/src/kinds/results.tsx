/** How the dashboard shows the results of the kinds of job that have a report of their own. */

import { ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import type { AttackResult, EvaluateResult, Job, TranslateResult } from "../api/types";
import { bestScoreMetric, isRaw, textAt } from "../jobs/job";
import { derivedName } from "../models/model";
import { AttackReport } from "../reports/AttackReport";
import { EvaluationReport } from "../reports/EvaluationReport";
import { LeftOutNotice } from "../reports/SentenceList";
import { warningTitle } from "../translate/warnings";
import { Stat, Stats } from "../ui/Figures";
import { formatCount, formatFixed, toWords } from "../ui/format";
import { newJobLink } from "./table";

interface Score {
  value: string;
  metric: string;
}

interface ResultView {
  /** What the job's first tab shows in place of its progress. */
  report: ReactNode;
  /** Whether the job's curves follow the report. */
  withCurves?: boolean;
  /** The score that lists show in place of the job's `best_score`. */
  headline?: Score;
  /** Further buttons for the top of the job's page. */
  actions?: ReactNode;
}

const RESULT_VIEWS: Partial<Record<Job["kind"], (job: Job) => ResultView>> = {
  attack: attackView,
  evaluate: evaluationView,
  translate: (job) => ({ report: <NewCorpus result={job.result as TranslateResult} /> }),
};

/** Returns how to show the job's result, if it has one and its kind has a report. */
export function resultViewOf(job: Job): ResultView | undefined {
  return job.result ? RESULT_VIEWS[job.kind]?.(job) : undefined;
}

/** Returns the one score that lists show for a job, or null if it has none yet. */
export function headlineScore(job: Job): Score | null {
  const headline = resultViewOf(job)?.headline;
  if (headline) return headline;
  const score = job.progress.best_score;
  if (score === null) return null;
  return { value: formatFixed(score, Math.abs(score) < 10 ? 2 : 1), metric: toWords(bestScoreMetric(job)) };
}

function attackView(job: Job): ResultView {
  const result = job.result as AttackResult;
  const { clean, attacked } = result.served ?? result;
  return {
    report: (
      <>
        <LeftOutNotice report={result} />
        <AttackReport job={job} result={result} />
      </>
    ),
    withCurves: true,
    headline: {
      value: `${formatFixed(clean.bleu)} → ${formatFixed(attacked.bleu)}`,
      metric: result.served ? "BLEU" : "raw BLEU",
    },
    actions: <HardenButton attack={job} />,
  };
}

/** The attack methods that a hardening can use with the same settings. */
const HARDENING_METHODS = ["noise", "random", "gradient"];

/** Returns a recipe that tunes the attacked model against this attack. */
function hardeningRecipe(attack: Job) {
  const base = textAt(attack.result, "model") ?? "";
  const kind = textAt(attack.result, "method") ?? "";
  const substitute = kind === "actor_critic" ? { kind: "trained", job: attack.id } : { kind: "noise" };
  const method = HARDENING_METHODS.includes(kind) ? attack.recipe.method : substitute;
  const harden = { method, test: textAt(attack.recipe, "data.test") };
  return { kind: "tune", name: derivedName(base), base, data: {}, harden, training: { max_minutes: 10 } };
}

function HardenButton({ attack }: { attack: Job }) {
  return (
    <Link className="button" to={newJobLink(hardeningRecipe(attack))}>
      <ShieldCheck />
      Harden
    </Link>
  );
}

function evaluationView(job: Job): ResultView {
  const result = job.result as EvaluateResult;
  const { systems } = result;
  const metric = Object.keys(systems[0]!.scores)[0]!;
  const scores = systems.map((system) => formatFixed(system.scores[metric]?.score));
  const raw = isRaw(result) && systems.some((system) => system.model);
  return {
    report: (
      <>
        <LeftOutNotice report={result} />
        <EvaluationReport job={job} result={result} />
      </>
    ),
    headline: {
      value: [...scores.slice(0, 3), ...(scores.length > 3 ? ["…"] : [])].join(" · "),
      metric: `${raw ? "raw " : ""}${toWords(metric)}`,
    },
  };
}

/** The figures of the corpus that a `translate` job has made. */
function NewCorpus({ result }: { result: TranslateResult }) {
  return (
    <Stats>
      <Stat label="New corpus">
        <Link to={`/corpora/${result.corpus}`}>{result.corpus}</Link>
      </Stat>
      <Stat label="Pairs" note={isRaw(result) ? "From the raw model" : "As the endpoint translates"}>
        {formatCount(result.pairs)}
      </Stat>
      {result.from_memory != null && <Stat label="From the memory">{formatCount(result.from_memory)}</Stat>}
      {Object.entries(result.dropped).map(([cause, dropped]) => (
        <Stat key={cause} label={`Dropped as ${toWords(cause)}`}>
          {formatCount(dropped)}
        </Stat>
      ))}
      {Object.entries(result.warning_counts ?? {}).map(([code, warnings]) => (
        <Stat key={code} label={warningTitle(code)} note="Warnings in the pairs that are kept">
          {formatCount(warnings)}
        </Stat>
      ))}
    </Stats>
  );
}
