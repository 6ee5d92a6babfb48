/** The one place that speaks to uPlot. */

import { useEffect, useEffectEvent, useRef } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { useTheme } from "../shell/theme";
import { formatDay, formatNumber } from "../ui/format";
import { cssValue, dayAt, type Line, type XRange } from "./lines";

export interface PlotProps {
  lines: Line[];
  bars?: boolean;
  log?: boolean;
  /** Whether the vertical axis starts at zero. */
  startsAtZero?: boolean;
  /** Whether x counts things, and has no fractions. */
  wholeX?: boolean;
  /** Whether x counts days, which are shown as dates. */
  days?: boolean;
  height?: number;
  range?: XRange;
  /** Called with the range that was dragged over, or null to zoom out. Charts that have this share their cursor. */
  onZoom?: (range: XRange | null) => void;
}

// The distances between ticks on an axis of whole numbers: 1, 2, 5, 10, 20, 50 and so on.
const WHOLE_STEPS = Array.from({ length: 45 }, (_, n) => [1, 2, 5][n % 3]! * 10 ** Math.floor(n / 3));

/** Draws lines or bars on a canvas, and reports where the cursor is and which range is dragged over. */
export function Plot(props: PlotProps & { label: string; onHover: (x: number | null) => void }) {
  const { lines, bars = false, log = false, startsAtZero = bars, days = false, wholeX = days } = props;
  const { height = 200, range, label } = props;
  const container = useRef<HTMLDivElement>(null);
  const chart = useRef<uPlot>(null);

  const hover = useEffectEvent((plot: uPlot) => {
    const left = plot.cursor.left ?? -1;
    props.onHover(left < 0 ? null : plot.posToVal(left, "x"));
  });
  const zoom = useEffectEvent((plot: uPlot) => {
    const { left, width } = plot.select;
    if (width > 4) props.onZoom?.([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  });
  const xRange = useEffectEvent((plot: uPlot, min: number, max: number): XRange => {
    if (range) return range;
    const xs = plot.data[0]; // around a single point, uPlot's own range would span decades
    if (days && xs.length) return [xs[0]! - 0.5, xs[xs.length - 1]! + 0.5];
    if (!bars) return min === max ? [0, 2 * max || 1] : [min, max];
    const barWidth = (max - min) / Math.max(lines[0]!.xs.length - 1, 1);
    const margin = barWidth / 2 || 1;
    return [min - margin, max + margin];
  });
  const create = useEffectEvent((element: HTMLElement) => {
    const canZoom = Boolean(props.onZoom);
    const options: uPlot.Options = {
      width: element.clientWidth,
      height,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      series: [{}, ...lines.flatMap(bars ? barSeries : lineSeries)],
      scales: {
        x: { time: false, range: xRange },
        y: yScale(log, startsAtZero),
      },
      axes: [
        themedAxis({
          size: 26,
          space: 64,
          grid: { show: false },
          ...(wholeX && { incrs: WHOLE_STEPS }),
          ...(days && { values: dayLabels }),
        }),
        themedAxis({ size: 50 }),
      ],
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: canZoom, setScale: false },
        sync: canZoom
          ? { key: "curves", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } }
          : undefined,
      },
      hooks: { setCursor: [hover], setSelect: [zoom] },
    };
    return new uPlot(options, alignedData(lines, log), element);
  });

  const theme = useTheme();
  // New data goes into the plot that exists. Only a change of one of these needs a new plot.
  const styleKey = JSON.stringify([lines.map(lineStyle), bars, log, startsAtZero, wholeX, days, height, theme]);
  useEffect(() => {
    const element = container.current!;
    const plot = create(element);
    chart.current = plot;
    const observer = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: plot.height }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [styleKey]);
  useEffect(() => chart.current?.setData(alignedData(lines, log)), [lines, log, range]);

  return (
    <div
      ref={container}
      className="plot"
      style={{ height }}
      role="img"
      aria-label={label}
      onDoubleClick={() => props.onZoom?.(null)}
    />
  );
}

const dayLabels = (_plot: uPlot, ticks: number[]) => ticks.map((tick) => formatDay(dayAt(tick)));

const MAX_DOTS = 24; // a line with so few points shows them

/** Returns an axis in the theme's colours, with these further options. */
function themedAxis(options: uPlot.Axis): uPlot.Axis {
  return {
    stroke: cssValue("--text-muted"),
    font: `11px ${cssValue("--font")}`,
    ticks: { show: false },
    grid: { stroke: cssValue("--grid"), width: 1 },
    values: (_plot, ticks: (number | null)[]) => ticks.map((tick) => (tick === null ? "" : formatNumber(tick))),
    ...options,
  };
}

/** Returns the series that draw a line. A smoothed line has two, so that its raw values stay faintly visible. */
function lineSeries(line: Line): uPlot.Series[] {
  const stroke = cssValue(line.colour);
  const mainSeries = { stroke, width: 1.75, points: { show: line.xs.length <= MAX_DOTS, size: 6, fill: stroke } };
  return line.smoothed ? [{ stroke, width: 1, alpha: 0.3, points: { show: false } }, mainSeries] : [mainSeries];
}

function barSeries(line: Line, position: number): uPlot.Series[] {
  const fill = cssValue(line.colour);
  const paths = uPlot.paths.bars!({ size: [0.42, 40], align: position ? 1 : -1 }); // side by side
  return [{ fill, stroke: fill, width: 0, paths, points: { show: false } }];
}

function yScale(log: boolean, startsAtZero: boolean): uPlot.Scale {
  if (log) return { distr: 3 }; // uPlot's number for a logarithmic scale
  return startsAtZero ? { range: (_plot, _min, max) => [0, 1.08 * max || 1] } : {};
}

/** Returns all that `lineSeries` reads of a line. */
function lineStyle(line: Line) {
  return [line.colour, Boolean(line.smoothed), line.xs.length <= MAX_DOTS];
}

/** Returns the lines' points in uPlot's form, on one shared list of x values. */
function alignedData(lines: Line[], log: boolean): uPlot.AlignedData {
  const drawable = (ys: Line["ys"]) => (log ? ys.map((y) => (y !== null && y > 0 ? y : null)) : ys);
  const tables = lines.map(({ xs, ys, smoothed }) => [xs, ...(smoothed ? [ys, smoothed] : [ys]).map(drawable)]);
  return tables.length ? uPlot.join(tables as uPlot.AlignedData[]) : [[]];
}
