import { useQueries } from "@tanstack/react-query";
import { ZoomOut } from "lucide-react";
import { curvesQuery } from "../api/queries";
import { RadioGroup, Toggle } from "../ui/Controls";
import { Card } from "../ui/Page";
import { ErrorNotice, Loading } from "../ui/States";
import { useUrlChoice, useUrlParams, useUrlText } from "../ui/urlState";
import { Chart } from "./Chart";
import { AXES, axisScale, chartedCurves, curveTitle, smooth, UNSMOOTHED, withDetail } from "./curves";
import type { Line, XRange } from "./lines";

/** A job as its curves are labelled and coloured. */
interface ChartedJob {
  id: string;
  label: string;
  colour: string;
}

const X_NAMES = { step: "step", tokens: "tokens", time: "minutes" };
const MIN_SMOOTHED_POINTS = 30; // points; validations are too few to be smoothed
const DEFAULT_SMOOTHING = 0.6;
const MAX_SMOOTHING = 0.99;
const SHOWN_AT_FIRST = 6;

/** Reads a zoomed range from the URL, where it is written as `LOW_HIGH`. */
function parseRange(text: string | null): XRange | undefined {
  const [low = NaN, high = NaN] = (text ?? "").split("_").map(Number);
  return low >= 0 && low < high && high < 1e15 ? [low, high] : undefined;
}

/**
 * A chart for each curve of some jobs, which are overlaid. All charts share their axis, zoom and cursor. `empty` is
 * what to say if there are no curves; without it nothing is shown.
 */
export function CurveCharts({ jobs, empty }: { jobs: ChartedJob[]; empty?: string }) {
  const [params, setParams] = useUrlParams();
  const [axis, chooseAxis] = useUrlChoice("x", AXES, "zoom");
  const [smoothing, setSmoothing] = useUrlText("smoothing");
  const typedWeight = Number(smoothing || DEFAULT_SMOOTHING) || 0;
  const weight = Math.min(Math.max(typedWeight, 0), MAX_SMOOTHING);
  const range = parseRange(params.get("zoom"));
  const log = params.has("log");
  const showsAll = params.has("all");

  const coarse = useQueries({ queries: jobs.map((job) => curvesQuery(job.id)) });
  const scales = coarse.map(({ data }) => data && axisScale(data, axis));
  const fine = useQueries({
    queries: jobs.map((job, n) => {
      const [from = 0, to = 0] = range?.map((x) => scales[n]?.toStep(x) ?? 0) ?? [];
      return { ...curvesQuery(job.id, { from_step: Math.floor(from), to_step: Math.ceil(to) }), enabled: to > 0 };
    }),
  });
  const curves = coarse.map(({ data = {} }, n) => withDetail(data, fine[n]?.data));
  const names = chartedCurves(curves.flatMap(Object.keys));
  const error = coarse.find((query) => !query.data && query.error)?.error ?? null;

  function linesOf(name: string): Line[] {
    return jobs.flatMap(({ label, colour }, n) => {
      const points = curves[n]?.[name];
      const scale = scales[n] && axisScale(curves[n]!, axis);
      if (!points || !scale) return [];
      const ys = points.map((point) => point.value);
      const isSmoothed = weight > 0 && ys.length >= MIN_SMOOTHED_POINTS && !UNSMOOTHED.has(name);
      const smoothed = isSmoothed ? smooth(points, weight) : undefined;
      return [{ label, colour, xs: points.map((point) => scale.toX(point.step)), ys, smoothed }];
    });
  }
  const zoom = (to: XRange | null) =>
    setParams({ zoom: to && to.map((x) => Number(Math.max(x, 0).toPrecision(9))).join("_") });

  if (!names.length) {
    if (error) return <ErrorNotice error={error} />;
    const loading = coarse.some((query) => query.isPending);
    return empty && <Card title="Curves">{loading ? <Loading /> : <p className="muted">{empty}</p>}</Card>;
  }
  const curveEnds = curves.flatMap((jobCurves, n) =>
    Object.values(jobCurves).map((points) => scales[n]?.toX(points.at(-1)!.step) ?? 0),
  );
  const end = Math.max(...curveEnds);
  const withoutAxis = jobs.filter((_, n) => scales[n] === null && Object.keys(curves[n]!).length);
  const controls = (
    <>
      {range && (
        <button onClick={() => zoom(null)}>
          <ZoomOut />
          Reset zoom
        </button>
      )}
      <label className="toggle">
        Smoothing
        <input
          type="range"
          min={0}
          max={MAX_SMOOTHING}
          step={0.01}
          value={weight}
          onChange={(event) => setSmoothing(event.target.value)}
        />
      </label>
      <Toggle checked={log} onChange={(on) => setParams({ log: on ? 1 : null })}>
        Log scale
      </Toggle>
      <RadioGroup label="Horizontal axis" options={AXES} value={axis} onChange={chooseAxis} />
    </>
  );
  const about = withoutAxis.length
    ? `These jobs are not shown, because they do not report ${X_NAMES[axis]}: ${withoutAxis.map((job) => job.label).join(", ")}.`
    : "Drag across a chart to zoom.";
  return (
    <Card title="Curves" about={about} actions={controls}>
      <div className="stack">
        <ErrorNotice error={error} />
        <div className="charts">
          {(showsAll ? names : names.slice(0, SHOWN_AT_FIRST)).map((name) => (
            <Chart
              key={name}
              title={curveTitle(name)}
              xName={X_NAMES[axis]}
              lines={linesOf(name)}
              wholeX={axis !== "time"}
              log={log}
              range={range ?? [0, end || 1]}
              onZoom={zoom}
            />
          ))}
        </div>
        {names.length > SHOWN_AT_FIRST && (
          <button className="link" aria-expanded={showsAll} onClick={() => setParams({ all: showsAll ? null : 1 })}>
            {showsAll ? "Show fewer curves" : `Show all ${names.length} curves`}
          </button>
        )}
      </div>
    </Card>
  );
}
