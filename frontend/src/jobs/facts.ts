/** What a job's documents say about it. */

import { isRaw, type AttackResult, type EvaluationResult, type Gate } from "../api/results";
import type { Job, JobKind } from "../api/types";
import { fixed, words } from "../ui/format";

export const KINDS = [
  "train",
  "tune",
  "attack",
  "evaluate",
  "translate",
  "sweep",
  "import",
] as const satisfies JobKind[];

export const RAW_SCORES = "The scores are of the raw model, without the pipeline that serves it.";

export function dig(document: unknown, path: string): unknown {
  return path.split(".").reduce((part, key) => (part as Record<string, unknown> | null | undefined)?.[key], document);
}

export function textAt(document: unknown, path: string): string | undefined {
  const found = dig(document, path);
  return typeof found === "string" ? found : undefined;
}

export const isActive = (job: Job) => job.state === "queued" || job.state === "running";
export const trains = (job: Job) => job.kind === "train" || job.kind === "tune";
export const makesModel = (job: Job) => trains(job) || job.kind === "sweep" || job.kind === "import";
export const trialNumber = (job: Job) => job.role.trial as number | undefined;

export function stateOf(job: Job): string {
  if (job.state === "running" && job.cancel_requested) return "stopping";
  return job.state === "cancelled" && job.role.pruned ? "pruned" : job.state;
}

/** Tells jobs of one name apart. */
export function labelOf(job: Job): string {
  return trialNumber(job) ? `${job.name} trial ${trialNumber(job)}` : `${job.name} ${job.id.slice(0, 4)}`;
}

/** That of `best_score`. An automatic one is known only once the job has chosen it. */
export function metricOf(job: Job): string {
  return job.kind === "attack" ? "reward" : (job.metric ?? "score");
}

/** Why a gate has decided as it has. */
export function reasonOf(gate: Gate): string {
  return gate.against && isRaw(gate) ? `${gate.reason} ${RAW_SCORES}` : gate.reason;
}

/** The one figure that a list shows. */
export function headline(job: Job): { value: string; metric: string } | null {
  if (job.kind === "attack" && job.result) {
    const result = job.result as unknown as AttackResult;
    const { clean, attacked } = result.served ?? result;
    return { value: `${fixed(clean.bleu)} → ${fixed(attacked.bleu)}`, metric: result.served ? "BLEU" : "raw BLEU" };
  }
  if (job.kind === "evaluate" && job.result) {
    const result = job.result as unknown as EvaluationResult;
    const { systems } = result;
    const metric = Object.keys(systems[0]!.scores)[0]!;
    const scores = systems.map((system) => fixed(system.scores[metric]?.score));
    const value = [...scores.slice(0, 3), ...(scores.length > 3 ? ["…"] : [])].join(" · ");
    const raw = isRaw(result) && systems.some((system) => system.model);
    return { value, metric: `${raw ? "raw " : ""}${words(metric)}` };
  }
  const score = job.progress.best_score;
  return score === null ? null : { value: fixed(score, Math.abs(score) < 10 ? 2 : 1), metric: words(metricOf(job)) };
}

/** What it works on, in a few words. */
export function subjectOf({ recipe }: Job): string {
  const own = recipe.recipe ?? recipe;
  const names = (value: unknown): string[] =>
    [value]
      .flat()
      .flatMap((one) => (typeof one === "string" ? one : (textAt(one, "corpus") ?? textAt(one, "name") ?? [])));
  const first = (...paths: string[]) => paths.map((path) => names(dig(own, path))).find((found) => found.length);
  const models = first("base", "models", "repository", "folder") ?? names(textAt(own, "model"));
  const corpora = first("data.test", "data.train", "data.text");
  return [models.join(", "), corpora && `on ${corpora.join(", ")}`].filter(Boolean).join(" ");
}
