/** From a job's points to lines. */

import type { Curves, Point } from "../api/types";

export const AXES = ["step", "tokens", "time"] as const;
export type Axis = (typeof AXES)[number];

/** Curves that serve as an axis, and get no chart of their own. */
export const AXIS_CURVES = { tokens: "train/tokens", time: "train/minutes" };

export interface Scale {
  toX: (step: number) => number;
  toStep: (x: number) => number;
}

/** Linear between the knots, whose `xs` do not fall, and level beyond them. */
export function interpolate(xs: number[], ys: number[], x: number): number {
  let [low, high] = [0, xs.length - 1];
  if (x <= xs[low]!) return ys[low]!;
  if (x >= xs[high]!) return ys[high]!;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (xs[middle]! <= x) low = middle;
    else high = middle;
  }
  return ys[low]! + ((ys[high]! - ys[low]!) * (x - xs[low]!)) / (xs[high]! - xs[low]!);
}

/** Null if the job does not report what the axis counts. */
export function scaleOf(curves: Curves, axis: Axis): Scale | null {
  if (axis === "step") return { toX: (step) => step, toStep: (x) => x };
  const knots = curves[AXIS_CURVES[axis]]?.filter((point) => point.value !== null);
  if (!knots?.length) return null;
  const steps = [0, ...knots.map((point) => point.step)];
  const values = [0, ...knots.map((point) => point.value!)];
  return { toX: (step) => interpolate(steps, values, step), toStep: (x) => interpolate(values, steps, x) };
}

/** An `extreme` point was kept for its value, and would pull an average towards the spikes. */
export type Sampled = Point & { extreme: boolean };

/** Of curves that the server has thinned, from the step `first`, to bins whose width is a power of two. */
export function withExtremesMarked(curves: Curves, first: number, bins: number): Record<string, Sampled[]> {
  const last = Math.max(first, ...Object.values(curves).map((points) => points.at(-1)!.step));
  let width = 1;
  const bin = (step = -1) => Math.floor(step / width);
  while (bin(last) - bin(first) >= bins) width *= 2;
  const mark = (points: Point[]) =>
    points.map((point, n) => ({
      ...point,
      extreme: [n - 1, n + 1].every((near) => bin(points[near]?.step) === bin(point.step)),
    }));
  return Object.fromEntries(Object.entries(curves).map(([name, points]) => [name, mark(points)]));
}

/** The coarse curves, with the finer points of a zoomed range in their place. */
export function withDetail<P extends Point>(coarse: Record<string, P[]>, fine: Record<string, P[]> = {}) {
  function merge(points: P[], detail: P[] = []) {
    const [first, last] = [detail[0], detail.at(-1)];
    if (!first || !last) return points;
    return [...points.filter((p) => p.step < first.step), ...detail, ...points.filter((p) => p.step > last.step)];
  }
  return Object.fromEntries(Object.entries(coarse).map(([name, points]) => [name, merge(points, fine[name])]));
}

/** An exponential moving average that is not drawn towards zero at its start. Gaps stay gaps. */
export function smooth(points: Pick<Sampled, "value" | "extreme">[], weight: number): (number | null)[] {
  let [sum, total] = [0, 0];
  return points.map(({ value, extreme }) => {
    if (value === null) return null;
    if (extreme && total) return sum / total;
    sum = sum * weight + value;
    total = total * weight + 1;
    return sum / total;
  });
}
