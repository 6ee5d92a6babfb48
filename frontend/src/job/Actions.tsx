import { useMutation, useQuery } from "@tanstack/react-query";
import { CircleStop, Copy, Play, ShieldCheck } from "lucide-react";
import { Link } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { checkpointsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Job } from "../api/types";
import { isActive, makesModel, textAt } from "../jobs/facts";
import { FreeCheckpoints } from "../jobs/FreeCheckpoints";
import { ModelLinks } from "../models/ModelLinks";
import { newJobLink } from "../recipes/link";
import { Confirm } from "../ui/Confirm";
import { Delete } from "../ui/Delete";
import { Failure } from "../ui/States";

const HARDENED_AS_THEY_ARE = ["noise", "random", "gradient"];

/** The name under which the job's best checkpoint translates, once it has one. */
function useModelOf(job: Job): string | undefined {
  const saved = useQuery({ ...checkpointsQuery(job.id), enabled: makesModel(job) && job.parent_id !== null }).data;
  if (!job.parent_id) return job.version?.checkpoint ? `${job.name}:${job.version.version}` : undefined;
  const best = makesModel(job) ? saved?.find((checkpoint) => checkpoint.best) : undefined;
  return best && `${job.name}@${best.id}`;
}

/** A tuning of the attack's victim, against what has hurt it. */
function hardening(attack: Job) {
  const base = textAt(attack.result, "model") ?? "";
  const kind = textAt(attack.result, "method") ?? "";
  const others = kind === "actor_critic" ? { kind: "trained", job: attack.id } : { kind: "noise" };
  const method = HARDENED_AS_THEY_ARE.includes(kind) ? attack.recipe.method : others;
  const harden = { method, test: textAt(attack.recipe, "data.test") };
  return { kind: "tune", name: base.split(/[:@]/)[0], base, data: {}, harden, training: { max_minutes: 10 } };
}

export function Actions({ job }: { job: Job }) {
  const params = { path: { id: job.id } };
  const cancel = () => answer(api.POST("/api/v1/jobs/{id}/cancel", { params })).then(() => refresh("jobs"));
  const resuming = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/jobs/{id}/resume", { params })).then(() => refresh("jobs")),
  });
  const model = useModelOf(job);
  const links = model && <ModelLinks model={model} />;
  if (!useAllows("train")) return links;
  return (
    <>
      {links}
      {job.kind === "attack" && job.result && (
        <Link className="button" to={newJobLink(hardening(job))}>
          <ShieldCheck />
          Harden
        </Link>
      )}
      <Link className="button" to={newJobLink(job.recipe)}>
        <Copy />
        Clone
      </Link>
      {isActive(job) && !job.cancel_requested && (
        <Confirm
          label={
            <>
              <CircleStop />
              Cancel
            </>
          }
          question={`Cancel ${job.name}?`}
          verb="Cancel the job"
          danger
          action={cancel}
        >
          It keeps its checkpoints, and can be resumed later.
        </Confirm>
      )}
      {(job.state === "failed" || job.state === "cancelled") && !job.role.invalid && !job.discarded && (
        <button className="primary" disabled={resuming.isPending} onClick={() => resuming.mutate()}>
          <Play />
          Resume
        </button>
      )}
      <FreeCheckpoints job={job} />
      {!isActive(job) && (!job.parent_id || "trial" in job.role || "control" in job.role) && (
        <Delete
          what={`this job of ${job.name}`}
          request={() => answer(api.DELETE("/api/v1/jobs/{id}", { params }))}
          leaveFor="/jobs"
        >
          Its curves, log and reports go with it, and so do the jobs that it has started.
        </Delete>
      )}
      <Failure error={resuming.error} />
    </>
  );
}
