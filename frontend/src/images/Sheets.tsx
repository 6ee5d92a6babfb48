import { useQuery } from "@tanstack/react-query";
import { address } from "../api/client";
import { artifactsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { count } from "../ui/format";
import { Card } from "../ui/Page";
import { useTyped } from "../ui/view";

const SHEETS = {
  samples: "Samples, from the same noise each time",
  switches: "Switches: the top and bottom rows are real, and each row beside one has the other's global codes",
};

/** What each validation of a model of images has drawn. */
export function Sheets({ job }: { job: Job }) {
  const query = useQuery({ ...artifactsQuery(job.id), refetchInterval: job.state === "running" && 3000 });
  const paths = query.data?.map(({ path }) => path) ?? [];
  const steps = paths.flatMap((path) => /^samples-(\d+)\.png$/.exec(path)?.slice(1).map(Number) ?? []);
  steps.sort((one, other) => one - other);
  const [typed, choose] = useTyped("validation");
  // Counted from 1. Unless an earlier one is chosen, it follows the latest.
  const position = Math.min(Number(typed) || steps.length, steps.length);
  const step = steps[position - 1];
  const slider = step !== undefined && steps.length > 1 && (
    <label className="toggle">
      At update {count(step)}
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
      {step === undefined && <p className="muted">They come with the first validation.</p>}
      <div className="halves">
        {Object.entries(SHEETS).map(
          ([name, caption]) =>
            paths.includes(`${name}-${step}.png`) && (
              <figure key={name} className="picture">
                <img src={address("jobs", job.id, "artifacts", `${name}-${step}.png`)} alt={`Grid of ${name}`} />
                <figcaption className="hint">{caption}</figcaption>
              </figure>
            ),
        )}
      </div>
    </Card>
  );
}
