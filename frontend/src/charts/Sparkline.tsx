import type { Point } from "../api/types";
import { formatNumber } from "../ui/format";

const WIDTH = 96;
const HEIGHT = 28;
const MARGIN = 2;

/** A curve as a small line without axes, for a table's cell. */
export function Sparkline({ name, points, colour }: { name: string; points: Point[]; colour: string }) {
  const finite = points.flatMap(({ step, value }) => (value === null ? [] : [{ step, value }]));
  const first = finite[0];
  const last = finite.at(-1);
  if (!first || !last || first === last) return null;
  const values = finite.map((point) => point.value);
  const low = Math.min(...values);
  const high = Math.max(...values);
  const x = (step: number) => MARGIN + ((WIDTH - 2 * MARGIN) * (step - first.step)) / (last.step - first.step);
  const y = (value: number) => MARGIN + (HEIGHT - 2 * MARGIN) * (high > low ? (high - value) / (high - low) : 0.5);
  return (
    <svg className="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img">
      <title>{`${name}, from ${formatNumber(first.value)} to ${formatNumber(last.value)}`}</title>
      <polyline
        style={{ stroke: `var(${colour})` }}
        points={finite.map((point) => `${x(point.step)},${y(point.value)}`).join(" ")}
      />
    </svg>
  );
}
