import { useEffect, useEffectEvent, useRef } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { useTheme } from "../shell/theme";
import type { Line, Range } from "./lines";
import { aligned, axis, barSeries, build, lineSeries } from "./options";

export interface PlotProps {
  lines: Line[];
  bars?: boolean;
  log?: boolean;
  /** Whether the values are seen against zero. */
  grounded?: boolean;
  /** Whether x counts things, and has no fractions. */
  whole?: boolean;
  height?: number;
  range?: Range;
  /** Charts that can zoom also share their cursor. */
  onZoom?: (range: Range | null) => void;
}

const WHOLE_STEPS = Array.from({ length: 45 }, (_, n) => [1, 2, 5][n % 3]! * 10 ** Math.floor(n / 3));

export function Plot(props: PlotProps & { label: string; onHover: (x: number | null) => void }) {
  const { lines, bars = false, log = false, grounded = bars, whole = false, height = 200, range, label } = props;
  const holder = useRef<HTMLDivElement>(null);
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
  const xRange = useEffectEvent((_plot: uPlot, min: number, max: number): Range => {
    const margin = bars ? (max - min) / Math.max(lines[0]!.xs.length - 1, 1) / 2 || 1 : 0;
    return range ?? (min === max && !bars ? [0, 2 * max || 1] : [min - margin, max + margin]);
  });
  const create = useEffectEvent((element: HTMLElement) => {
    const zooms = Boolean(props.onZoom);
    const options: uPlot.Options = {
      width: element.clientWidth,
      height,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      series: [{}, ...lines.flatMap(bars ? barSeries : lineSeries)],
      scales: {
        x: { time: false, range: xRange },
        y: log ? { distr: 3 } : grounded ? { range: (_plot, _min, max) => [0, 1.08 * max || 1] } : {},
      },
      axes: [
        axis({ size: 26, space: 64, grid: { show: false }, ...(whole && { incrs: WHOLE_STEPS }) }),
        axis({ size: 50 }),
      ],
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: zooms, setScale: false },
        sync: zooms
          ? { key: "curves", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } }
          : undefined,
      },
      hooks: { setCursor: [hover], setSelect: [zoom] },
    };
    return new uPlot(options, aligned(lines, log), element);
  });

  const looks = JSON.stringify([build(lines), bars, log, grounded, whole, height, useTheme()]);
  useEffect(() => {
    const element = holder.current!;
    const plot = (chart.current = create(element));
    const watcher = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: plot.height }));
    watcher.observe(element);
    return () => {
      watcher.disconnect();
      plot.destroy();
    };
  }, [looks]);
  useEffect(() => chart.current?.setData(aligned(lines, log)), [lines, log, range]);

  return (
    <div
      ref={holder}
      className="plot"
      style={{ height }}
      role="img"
      aria-label={label}
      onDoubleClick={() => props.onZoom?.(null)}
    />
  );
}
