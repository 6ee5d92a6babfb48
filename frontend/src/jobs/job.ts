/** Reading a job: its state, its name, its score and what it works on. */

import type { Job, TuneResult } from "../api/types";
import { kindOf } from "../kinds/table";

export const RAW_SCORES = "The scores are of the raw model, without the pipeline that serves it.";

/** Whether a result is of the raw model. One that does not say was stored by release 0.1, which measured only that. */
export const isRaw = (result: { raw?: boolean }) => result.raw ?? true;

/** Returns what the result of a job that makes a model has so far. A tuning's result has the keys of all others. */
export function modelResultOf(job: Job): Partial<TuneResult> {
  return kindOf(job).makesModel && job.result ? (job.result as Partial<TuneResult>) : {};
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
  return kindOf(job).scoreName ?? job.metric ?? "score";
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
