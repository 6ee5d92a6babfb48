import { useState } from "react";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import type { Job } from "../api/types";
import { Confirm } from "../ui/Confirm";
import { makesModel } from "./facts";

/** Offered for a sweep at any time, and for another training once it has succeeded or lost. */
export function FreeCheckpoints({ job }: { job: Job }) {
  const [outcome, setOutcome] = useState<{ job: string; text: string }>();
  const isFinished = makesModel(job) && job.kind !== "import" && (job.state === "succeeded" || job.role.pruned);
  if (job.discarded || !(job.kind === "sweep" || isFinished)) return null;

  async function free() {
    const params = { path: { id: job.id } };
    const { deleted, kept } = await answer(api.DELETE("/api/v1/jobs/{id}/checkpoints", { params }));
    setOutcome({ job: job.id, text: `Checkpoints: ${deleted} deleted, ${kept} kept.` });
    await refresh("jobs");
  }
  const question = `Delete the spare checkpoints of ${job.name}?`;
  return (
    <>
      <Confirm label="Free space" question={question} verb="Delete the checkpoints" danger action={free}>
        Those of losing trials and of controls go too. A checkpoint stays if a version stands for it or if it is still
        needed, and so do all curves, logs and results.
      </Confirm>
      {outcome?.job === job.id && (
        <span className="muted" role="status">
          {outcome.text}
        </span>
      )}
    </>
  );
}
