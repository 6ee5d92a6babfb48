import type { Point } from "../api/types";
import { figure } from "../ui/format";

const [WIDTH, HEIGHT, MARGIN] = [96, 28, 2];

export function Sparkline({ name, points, colour }: { name: string; points: Point[]; colour: string }) {
  const finite = points.flatMap(({ step, value }) => (value === null ? [] : [{ step, value }]));
  const [first, last] = [finite[0], finite.at(-1)];
  if (!first || !last || first === last) return null;
  const values = finite.map((point) => point.value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (step: number) => MARGIN + ((WIDTH - 2 * MARGIN) * (step - first.step)) / (last.step - first.step);
  const y = (value: number) => MARGIN + (HEIGHT - 2 * MARGIN) * (high > low ? (high - value) / (high - low) : 0.5);
  return (
    <svg className="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img">
      <title>{`${name}, from ${figure(first.value)} to ${figure(last.value)}`}</title>
      <polyline
        style={{ stroke: `var(${colour})` }}
        points={finite.map((p) => `${x(p.step)},${y(p.value)}`).join(" ")}
      />
    </svg>
  );
}
