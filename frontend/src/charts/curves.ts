/** A job's curves: their axes, their smoothing, their order and their titles. */

import type { Curves, Point } from "../api/types";
import { toTitle, toWords } from "../ui/format";

export const AXES = ["step", "tokens", "time"] as const;
type Axis = (typeof AXES)[number];

/** Curves that serve as an axis, and get no chart of their own. */
const AXIS_CURVES = { tokens: "train/tokens", time: "train/minutes" };

/** Converts between a job's steps and the values on the horizontal axis. */
interface Scale {
  toX: (step: number) => number;
  toStep: (x: number) => number;
}

/** Interpolates linearly between points whose `xs` do not fall. Beyond them it returns the nearest point's value. */
function interpolate(xs: number[], ys: number[], x: number): number {
  let low = 0;
  let high = xs.length - 1;
  if (x <= xs[low]!) return ys[low]!;
  if (x >= xs[high]!) return ys[high]!;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (xs[middle]! <= x) low = middle;
    else high = middle;
  }
  return ys[low]! + ((ys[high]! - ys[low]!) * (x - xs[low]!)) / (xs[high]! - xs[low]!);
}

/** Returns the scale of an axis for one job, or null if the job does not report what the axis counts. */
export function axisScale(curves: Curves, axis: Axis): Scale | null {
  if (axis === "step") return { toX: (step) => step, toStep: (x) => x };
  const knots = curves[AXIS_CURVES[axis]]?.filter((point) => point.value !== null);
  if (!knots?.length) return null;
  const steps = [0, ...knots.map((point) => point.step)];
  const values = [0, ...knots.map((point) => point.value!)];
  return { toX: (step) => interpolate(steps, values, step), toStep: (x) => interpolate(values, steps, x) };
}

/** A point of a downsampled curve. An `extreme` one was kept as its bin's lowest or highest, and would bias a mean. */
export type SampledPoint = Point & { extreme: boolean };

/**
 * Marks the points that the server's downsampling has kept as extremes: those between the first and the last point of a
 * bin. The server's bins start at the step `first`, and their width is a power of two.
 */
export function withExtremesMarked(curves: Curves, first: number, bins: number): Record<string, SampledPoint[]> {
  const last = Math.max(first, ...Object.values(curves).map((points) => points.at(-1)!.step));
  let width = 1;
  const bin = (step = -1) => Math.floor(step / width);
  while (bin(last) - bin(first) >= bins) width *= 2;
  const mark = (points: Point[]) =>
    points.map((point, n) => ({
      ...point,
      extreme: [n - 1, n + 1].every((neighbour) => bin(points[neighbour]?.step) === bin(point.step)),
    }));
  return Object.fromEntries(Object.entries(curves).map(([name, points]) => [name, mark(points)]));
}

/** Returns the coarse curves, with their points in a zoomed range replaced by the finer ones. */
export function withDetail<P extends Point>(coarse: Record<string, P[]>, fine: Record<string, P[]> = {}) {
  function merge(points: P[], detail: P[] = []) {
    const first = detail[0];
    const last = detail.at(-1);
    if (!first || !last) return points;
    const before = points.filter(({ step }) => step < first.step);
    const after = points.filter(({ step }) => step > last.step);
    return [...before, ...detail, ...after];
  }
  return Object.fromEntries(Object.entries(coarse).map(([name, points]) => [name, merge(points, fine[name])]));
}

/** Returns the exponential moving average of a curve, corrected for its bias at the start. Gaps stay gaps. */
export function smooth(points: Pick<SampledPoint, "value" | "extreme">[], weight: number): (number | null)[] {
  let sum = 0;
  let totalWeight = 0;
  return points.map(({ value, extreme }) => {
    if (value === null) return null;
    if (extreme && totalWeight) return sum / totalWeight;
    sum = sum * weight + value;
    totalWeight = totalWeight * weight + 1;
    return sum / totalWeight;
  });
}

/** The curves that are shown first, in this order. */
const SHOWN_FIRST = [
  "valid/bleu",
  "valid/sequence_accuracy",
  "valid/bits_per_dim",
  "base_domain/bleu",
  "train/loss",
  "train/reward",
  "valid/loss",
  "valid/chrf",
  "train/learning_rate",
];
/** The curves that are exact, and so are never smoothed. */
export const UNSMOOTHED = new Set([
  "train/learning_rate",
  "train/skipped_updates",
  "train/online_distillation_on",
  "train/kl_weight",
]);
const COUNTERS = [...Object.values(AXIS_CURVES), "train/images"];
const SHOWN_LAST = ["train/nll", "train/skipped_updates"];
const ALSO_VALIDATED = new Set(["loss", "nll"]);
const DIAGNOSTIC_TITLES: Record<string, string> = {
  kl: "Validation KL",
  reconstruction: "Validation reconstruction",
  length: "Validation length loss",
  likelihood: "Validation likelihood",
  dequantization: "Validation dequantization",
  support: "Output support",
  greedy_support: "Output support in greedy search",
  empty_possible: "Share with a possible empty output",
  empty_probability: "Probability of the empty output",
  empty_better: "Share with the empty output ahead",
};

/** Returns the curves that get a chart, the most telling first. Scores of averaged checkpoints are no curves. */
export function chartedCurves(names: string[]): string[] {
  const rank = (name: string) =>
    SHOWN_FIRST.includes(name) ? SHOWN_FIRST.indexOf(name) - SHOWN_FIRST.length : SHOWN_LAST.indexOf(name) + 1;
  return [...new Set(names)]
    .filter((name) => !COUNTERS.includes(name) && !name.startsWith("average/"))
    .sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

/** Returns the title of a curve's chart, such as "Validation BLEU" for `valid/bleu`. */
export function curveTitle(name: string): string {
  const [group, quantity = ""] = name.split(/\/(.*)/);
  if (group === "valid") return `Validation ${toWords(quantity)}`;
  if (group === "base_domain") return `${toTitle(quantity)} on the base's validation data`;
  if (group === "diagnostics")
    return DIAGNOSTIC_TITLES[quantity] ?? toTitle(quantity.replace("attention_support_", "attention_support_on_"));
  if (group === "train") return ALSO_VALIDATED.has(quantity) ? `Training ${toWords(quantity)}` : toTitle(quantity);
  return toTitle(name.replace("/", " "));
}
