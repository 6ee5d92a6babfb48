/** Reading a job: its state, its name, its score and what it works on. */

import type { AttackResult, EvaluateResult, Job, TranslateResult, TuneResult } from "../api/types";
import { formatFixed, toWords } from "../ui/format";

export const RAW_SCORES = "The scores are of the raw model, without the pipeline that serves it.";

/** Whether a result is of the raw model. One that does not say was stored by release 0.1, which measured only that. */
export const isRaw = (result: { raw?: boolean }) => result.raw ?? true;

/** The results that have a report of their own, by the kind of their job. */
interface ResultsByKind {
  attack: AttackResult;
  evaluate: EvaluateResult;
  translate: TranslateResult;
}

/** Returns the job's result if the job is of this kind and has one. */
export function resultOf<Kind extends keyof ResultsByKind>(job: Job, kind: Kind): ResultsByKind[Kind] | null {
  return job.kind === kind ? (job.result as ResultsByKind[Kind] | null) : null;
}

/** Returns what the result of a job that makes a model has so far. A tuning's result has the keys of all others. */
export function modelResultOf(job: Job): Partial<TuneResult> {
  return makesModel(job) && job.result ? (job.result as Partial<TuneResult>) : {};
}

/** Returns the value at a dotted path in a JSON document, or undefined if there is none. */
function valueAt(document: unknown, path: string): unknown {
  return path.split(".").reduce((part, key) => (part as Record<string, unknown> | null | undefined)?.[key], document);
}

/** Returns the text at a dotted path in a JSON document, or undefined if there is no text. */
export function textAt(document: unknown, path: string): string | undefined {
  const value = valueAt(document, path);
  return typeof value === "string" ? value : undefined;
}

export const isActive = (job: Job) => job.state === "queued" || job.state === "running";
/** Whether the job trains a model itself, unlike a sweep, whose trials do. */
export const trains = (job: Job) => job.kind === "train" || job.kind === "tune";
/** Whether the job's checkpoints are those of a model, which can be served. */
export const makesModel = (job: Job) => trains(job) || job.kind === "sweep" || job.kind === "import";
/** Returns the job's number within its sweep, if it is a trial. */
export const trialNumber = (job: Job) => job.role.trial as number | undefined;

/** Returns the state to show, which tells "stopping" from running and "pruned" from cancelled. */
export function displayState(job: Job): string {
  if (job.state === "running" && job.cancel_requested) return "stopping";
  return job.state === "cancelled" && job.role.pruned ? "pruned" : job.state;
}

/** Returns the job's name with its trial's number or the start of its id, which tells jobs of one name apart. */
export function jobLabel(job: Job): string {
  return trialNumber(job) ? `${job.name} trial ${trialNumber(job)}` : `${job.name} ${job.id.slice(0, 4)}`;
}

/** Returns the metric of the job's `best_score`. An automatic one is known only once the job has chosen it. */
export function bestScoreMetric(job: Job): string {
  return job.kind === "attack" ? "reward" : (job.metric ?? "score");
}

/** Returns the one score that lists show for a job, or null if it has none yet. */
export function headlineScore(job: Job): { value: string; metric: string } | null {
  const attack = resultOf(job, "attack");
  if (attack) {
    const { clean, attacked } = attack.served ?? attack;
    return {
      value: `${formatFixed(clean.bleu)} → ${formatFixed(attacked.bleu)}`,
      metric: attack.served ? "BLEU" : "raw BLEU",
    };
  }
  const evaluation = resultOf(job, "evaluate");
  if (evaluation) {
    const { systems } = evaluation;
    const metric = Object.keys(systems[0]!.scores)[0]!;
    const scores = systems.map((system) => formatFixed(system.scores[metric]?.score));
    const value = [...scores.slice(0, 3), ...(scores.length > 3 ? ["…"] : [])].join(" · ");
    const raw = isRaw(evaluation) && systems.some((system) => system.model);
    return { value, metric: `${raw ? "raw " : ""}${toWords(metric)}` };
  }
  const score = job.progress.best_score;
  return score === null
    ? null
    : { value: formatFixed(score, Math.abs(score) < 10 ? 2 : 1), metric: toWords(bestScoreMetric(job)) };
}

/** Returns the models and corpora that a job works on, such as "news:3 on test". */
export function describeSubject(job: Job): string {
  const recipe = job.recipe.recipe ?? job.recipe; // a sweep holds the recipe of its trials
  const firstNames = (...paths: string[]) =>
    paths.map((path) => namesIn(valueAt(recipe, path))).find((names) => names.length > 0);
  const models = firstNames("base", "models", "repository", "folder") ?? namesIn(textAt(recipe, "model"));
  const corpora = firstNames("data.test", "data.train", "data.text");
  return [models.join(", "), corpora && `on ${corpora.join(", ")}`].filter(Boolean).join(" ");
}

/** Returns the names in a recipe's field, which holds one item or a list. An item is a name, or a section with one. */
function namesIn(field: unknown): string[] {
  const nameOf = (item: unknown) =>
    typeof item === "string" ? item : (textAt(item, "corpus") ?? textAt(item, "name"));
  return [field]
    .flat()
    .map(nameOf)
    .filter((name) => name !== undefined);
}

export const MAX_COMPARED = 16;

/** Returns the URL of the page that compares these jobs. */
export const compareLink = (ids: string[]) => `/compare?jobs=${ids.slice(0, MAX_COMPARED).join("_")}`;

/** Returns the ids of the jobs that a URL's query names for comparison. */
export function comparedJobIds(params: URLSearchParams): string[] {
  return [...new Set(params.get("jobs")?.match(/[0-9a-f]{12}/g))];
}
