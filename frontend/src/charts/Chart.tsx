import { FileSpreadsheet, ImageDown } from "lucide-react";
import { useRef, useState } from "react";
import { Swatch } from "../ui/Figures";
import { counted, figure } from "../ui/format";
import { nearest, toCsv } from "./lines";
import { Plot, type PlotProps } from "./Plot";
import { save, savePicture } from "./saving";

/** A plot with its title, its exports, and the values under the cursor. */
export function Chart({ title, xName, ...plot }: PlotProps & { title: string; xName: string }) {
  const [hovered, setHovered] = useState<number | null>(null);
  const frame = useRef<HTMLElement>(null);
  const { lines, bars } = plot;
  const file = title.toLowerCase().replace(/\W+/g, "-");
  const points = lines.reduce((sum, line) => sum + line.xs.length, 0);
  const xs = new Set(lines.map((line) => line.xs[nearest(line, hovered)]));
  const at = hovered === null ? "" : figure(xs.size === 1 ? [...xs][0] : hovered);
  return (
    <figure className="chart" ref={frame} aria-label={title}>
      <figcaption>
        <span>{title}</span>
        <button
          className="icon"
          title="Save the points shown as CSV"
          aria-label={`Save ${title} as CSV`}
          onClick={() => save(new Blob([toCsv(lines, xName, title)], { type: "text/csv" }), `${file}.csv`)}
        >
          <FileSpreadsheet />
        </button>
        <button
          className="icon"
          title="Save as PNG"
          aria-label={`Save ${title} as PNG`}
          onClick={() =>
            savePicture(frame.current!.querySelector("canvas")!, `${title}, by ${xName}`, lines, `${file}.png`)
          }
        >
          <ImageDown />
        </button>
      </figcaption>
      <Plot {...plot} label={`${title} by ${xName}, ${counted(points, "point")}`} onHover={setHovered} />
      <div className="readout">
        {lines.map((line, n) => (
          <span key={n}>
            <Swatch colour={line.colour} />
            {lines.length > 1 && line.label}
            {(hovered !== null || !bars) && <b>{figure(line.ys[nearest(line, hovered)])}</b>}
          </span>
        ))}
        <span className="at">
          {xName} {at}
        </span>
      </div>
    </figure>
  );
}
