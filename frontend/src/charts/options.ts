/** How our charts look, in uPlot's terms. */

import uPlot from "uplot";
import { figure } from "../ui/format";
import type { Line } from "./lines";

const MAX_DOTS = 24; // a line with so few points shows them

export const paint = (variable: string) => getComputedStyle(document.documentElement).getPropertyValue(variable).trim();

export function axis(more: uPlot.Axis): uPlot.Axis {
  return {
    stroke: paint("--text-muted"),
    font: `11px ${paint("--font")}`,
    ticks: { show: false },
    grid: { stroke: paint("--grid"), width: 1 },
    values: (_plot, ticks: (number | null)[]) => ticks.map((tick) => (tick === null ? "" : figure(tick))),
    ...more,
  };
}

/** A smoothed line is two series, the first of which stays faintly visible. */
export function lineSeries(line: Line): uPlot.Series[] {
  const stroke = paint(line.colour);
  const own = { stroke, width: 1.75, points: { show: line.xs.length <= MAX_DOTS, size: 6, fill: stroke } };
  return line.smoothed ? [{ stroke, width: 1, alpha: 0.3, points: { show: false } }, own] : [own];
}

export function barSeries(line: Line, position: number): uPlot.Series[] {
  const fill = paint(line.colour);
  const paths = uPlot.paths.bars!({ size: [0.42, 40], align: position ? 1 : -1 }); // side by side
  return [{ fill, stroke: fill, width: 0, paths, points: { show: false } }];
}

/** What must stay the same for a chart to take new data without being built again. */
export function build(lines: Line[]): string {
  return JSON.stringify(lines.map((line) => [line.colour, Boolean(line.smoothed), line.xs.length <= MAX_DOTS]));
}

export function aligned(lines: Line[], log: boolean): uPlot.AlignedData {
  const drawable = (ys: Line["ys"]) => (log ? ys.map((y) => (y !== null && y > 0 ? y : null)) : ys);
  const tables = lines.map(({ xs, ys, smoothed }) => [xs, ...(smoothed ? [ys, smoothed] : [ys]).map(drawable)]);
  return tables.length ? uPlot.join(tables as uPlot.AlignedData[]) : [[]];
}
