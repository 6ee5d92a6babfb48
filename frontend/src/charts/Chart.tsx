import { FileSpreadsheet, ImageDown } from "lucide-react";
import { useRef, useState } from "react";
import { Swatch } from "../ui/Figures";
import { formatCountOf, formatDay, formatNumber } from "../ui/format";
import { downloadFile, downloadPng, toCsv } from "./downloads";
import { dayAt, nearestIndex } from "./lines";
import { Plot, type PlotProps } from "./Plot";

/** A plot with its title, its download buttons, and the values under the cursor. */
export function Chart({ title, xName, ...plot }: PlotProps & { title: string; xName: string }) {
  const [hoveredX, setHoveredX] = useState<number | null>(null);
  const frame = useRef<HTMLElement>(null);
  const { lines, bars, days } = plot;
  const fileStem = title.toLowerCase().replace(/\W+/g, "-");
  const numPoints = lines.reduce((sum, line) => sum + line.xs.length, 0);
  const nearestXs = [...new Set(lines.map((line) => line.xs[nearestIndex(line, hoveredX)]))];
  const cursorX = nearestXs.length === 1 ? nearestXs[0] : hoveredX; // a point's x, if all lines agree on it
  const formatX = (x: number) => (days ? formatDay(dayAt(x)) : formatNumber(x));
  const cursorLabel = hoveredX === null || cursorX == null ? "" : formatX(cursorX);
  return (
    <figure className="chart" ref={frame} aria-label={title}>
      <figcaption>
        <span>{title}</span>
        <button
          className="icon"
          title="Save the points shown as CSV"
          aria-label={`Save ${title} as CSV`}
          onClick={() =>
            downloadFile(new Blob([toCsv(lines, xName, title, days)], { type: "text/csv" }), `${fileStem}.csv`)
          }
        >
          <FileSpreadsheet />
        </button>
        <button
          className="icon"
          title="Save as PNG"
          aria-label={`Save ${title} as PNG`}
          onClick={() =>
            downloadPng(frame.current!.querySelector("canvas")!, `${title}, by ${xName}`, lines, `${fileStem}.png`)
          }
        >
          <ImageDown />
        </button>
      </figcaption>
      <Plot {...plot} label={`${title} by ${xName}, ${formatCountOf(numPoints, "point")}`} onHover={setHoveredX} />
      <div className="readout">
        {lines.map((line, n) => (
          <span key={n}>
            <Swatch colour={line.colour} />
            {lines.length > 1 && line.label}
            {(hoveredX !== null || !bars) && <b>{formatNumber(line.ys[nearestIndex(line, hoveredX)])}</b>}
          </span>
        ))}
        <span className="at">
          {xName} {cursorLabel}
        </span>
      </div>
    </figure>
  );
}
