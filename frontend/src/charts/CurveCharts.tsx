import { useQueries } from "@tanstack/react-query";
import { ZoomOut } from "lucide-react";
import { curvesQuery } from "../api/queries";
import { Segments, Toggle } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Failure, Loading } from "../ui/States";
import { useChoice, useTyped, useView } from "../ui/view";
import { Chart } from "./Chart";
import { charted, curveTitle, UNSMOOTHED } from "./curveNames";
import type { Line, Range } from "./lines";
import { AXES, scaleOf, smooth, withDetail } from "./series";

export interface Run {
  id: string;
  label: string;
  colour: string;
}

const X_NAMES = { step: "step", tokens: "tokens", time: "minutes" };
const MIN_SMOOTHED = 30; // points; validations are too few to be smoothed
const SHOWN_AT_FIRST = 6;

function rangeIn(text: string | null): Range | undefined {
  const [low = NaN, high = NaN] = (text ?? "").split("_").map(Number);
  return low >= 0 && low < high && high < 1e15 ? [low, high] : undefined;
}

/** The runs' curves, overlaid. All charts share their axis, zoom and cursor. */
export function CurveCharts({ runs, empty }: { runs: Run[]; empty?: string }) {
  const [params, change] = useView();
  const [axis, chooseAxis] = useChoice("x", AXES, "zoom");
  const [smoothing, setSmoothing] = useTyped("smoothing");
  const weight = Math.min(Math.max(Number(smoothing || 0.6) || 0, 0), 0.99);
  const [range, log, all] = [rangeIn(params.get("zoom")), params.has("log"), params.has("all")];

  const coarse = useQueries({ queries: runs.map((run) => curvesQuery(run.id)) });
  const scales = coarse.map(({ data }) => data && scaleOf(data, axis));
  const fine = useQueries({
    queries: runs.map((run, n) => {
      const [from = 0, to = 0] = range?.map((x) => scales[n]?.toStep(x) ?? 0) ?? [];
      return { ...curvesQuery(run.id, { from_step: Math.floor(from), to_step: Math.ceil(to) }), enabled: to > 0 };
    }),
  });
  const curves = coarse.map(({ data = {} }, n) => withDetail(data, fine[n]?.data));
  const names = charted(curves.flatMap(Object.keys));
  const error = coarse.find((query) => !query.data && query.error)?.error ?? null;

  function linesOf(name: string): Line[] {
    return runs.flatMap(({ label, colour }, n) => {
      const [points, scale] = [curves[n]?.[name], scales[n] && scaleOf(curves[n]!, axis)];
      if (!points || !scale) return [];
      const ys = points.map((point) => point.value);
      const smoothed =
        weight && ys.length >= MIN_SMOOTHED && !UNSMOOTHED.has(name) ? smooth(points, weight) : undefined;
      return [{ label, colour, xs: points.map((point) => scale.toX(point.step)), ys, smoothed }];
    });
  }
  const zoom = (to: Range | null) =>
    change({ zoom: to && to.map((x) => Number(Math.max(x, 0).toPrecision(9))).join("_") });

  if (!names.length) {
    if (error) return <Failure error={error} />;
    const loading = coarse.some((query) => query.isPending);
    return empty && <Card title="Curves">{loading ? <Loading /> : <p className="muted">{empty}</p>}</Card>;
  }
  const end = Math.max(
    ...curves.flatMap((own, n) => Object.values(own).map((points) => scales[n]?.toX(points.at(-1)!.step) ?? 0)),
  );
  const lacking = runs.filter((_, n) => scales[n] === null && Object.keys(curves[n]!).length);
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
          max={0.99}
          step={0.01}
          value={weight}
          onChange={(e) => setSmoothing(e.target.value)}
        />
      </label>
      <Toggle checked={log} onChange={(on) => change({ log: on ? 1 : null })}>
        Log scale
      </Toggle>
      <Segments label="Horizontal axis" options={AXES} value={axis} onChange={chooseAxis} />
    </>
  );
  const about = lacking.length
    ? `Not shown, for lack of ${X_NAMES[axis]}: ${lacking.map((run) => run.label).join(", ")}.`
    : "Drag across a chart to zoom.";
  return (
    <Card title="Curves" about={about} actions={controls}>
      <div className="stack">
        <Failure error={error} />
        <div className="charts">
          {(all ? names : names.slice(0, SHOWN_AT_FIRST)).map((name) => (
            <Chart
              key={name}
              title={curveTitle(name)}
              xName={X_NAMES[axis]}
              lines={linesOf(name)}
              whole={axis !== "time"}
              log={log}
              range={range ?? [0, end || 1]}
              onZoom={zoom}
            />
          ))}
        </div>
        {names.length > SHOWN_AT_FIRST && (
          <button className="link" aria-expanded={all} onClick={() => change({ all: all ? null : 1 })}>
            {all ? "Show fewer curves" : `Show all ${names.length} curves`}
          </button>
        )}
      </div>
    </Card>
  );
}
