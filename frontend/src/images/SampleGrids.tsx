import { useQuery } from "@tanstack/react-query";
import { apiUrl } from "../api/client";
import { artifactsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { formatCount } from "../ui/format";
import { Card } from "../ui/Page";
import { useUrlText } from "../ui/urlState";

const GRID_CAPTIONS = {
  samples: "Samples, from the same noise each time",
  switches: "Switches: the top and bottom rows are real, and each row beside one has the other's global codes",
};

/** The grids of images that a job draws at each validation, with a slider to choose the validation. */
export function SampleGrids({ job }: { job: Job }) {
  const query = useQuery({ ...artifactsQuery(job.id), refetchInterval: job.state === "running" && 3000 });
  const paths = query.data?.map(({ path }) => path) ?? [];
  const matches = paths.map((path) => /^samples-(\d+)\.png$/.exec(path)).filter((match) => match !== null);
  const steps = matches.map((match) => Number(match[1])).sort((a, b) => a - b);
  const [typed, choose] = useUrlText("validation");
  // Counted from 1. Unless an earlier one is chosen, it follows the latest.
  const position = Math.min(Number(typed) || steps.length, steps.length);
  const step = steps[position - 1];
  const slider = step !== undefined && steps.length > 1 && (
    <label className="toggle">
      At update {formatCount(step)}
      <input
        type="range"
        min={1}
        max={steps.length}
        value={position}
        onChange={({ target }) => choose(target.value === target.max ? "" : target.value)}
      />
    </label>
  );
  return (
    <Card title="Sample images" actions={slider}>
      {step === undefined && <p className="muted">The first images will come with the first validation.</p>}
      <div className="halves">
        {Object.entries(GRID_CAPTIONS).map(
          ([name, caption]) =>
            paths.includes(`${name}-${step}.png`) && (
              <figure key={name} className="picture">
                <img src={apiUrl("jobs", job.id, "artifacts", `${name}-${step}.png`)} alt={`Grid of ${name}`} />
                <figcaption className="hint">{caption}</figcaption>
              </figure>
            ),
        )}
      </div>
    </Card>
  );
}
