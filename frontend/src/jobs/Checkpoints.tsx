import { useQuery } from "@tanstack/react-query";
import { Save } from "lucide-react";
import { Link } from "react-router";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { checkpointsQuery, modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Checkpoint, Job } from "../api/types";
import { kindOf } from "../kinds/table";
import { ExportLink, ModelLinks } from "../models/ModelLinks";
import { ConfirmButton } from "../ui/Confirm";
import { Badge } from "../ui/Figures";
import { formatCount, formatDate, formatFixed, toWords } from "../ui/format";
import { Card } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";
import { Table } from "../ui/Table";

/** A job's checkpoints, the latest first, with what can be done with each. */
export function Checkpoints({ job }: { job: Job }) {
  const stepCell = (checkpoint: Checkpoint) => (
    <div className="row">
      <b>{formatCount(checkpoint.step)}</b>
      {checkpoint.best && <Badge tone="good">Best</Badge>}
      {checkpoint.averaged && <Badge>Mean of the best</Badge>}
    </div>
  );
  const actionsCell = ({ id }: Checkpoint) => (
    <div className="row end nowrap quiet">
      <VersionLinkOrButton name={job.name} checkpoint={id} />
      <ModelLinks model={`${job.name}@${id}`} />
      <ExportLink model={`${job.name}@${id}`} />
    </div>
  );
  return (
    <Card flush>
      <Loaded query={useQuery(checkpointsQuery(job.id))}>
        {(checkpoints) =>
          checkpoints.length ? (
            <Table
              label="Checkpoints"
              rows={checkpoints.toReversed()}
              rowKey={({ id }) => id}
              columns={[
                { head: "Update", cell: stepCell },
                {
                  head: "Score",
                  classes: ["number"],
                  cell: ({ score, metric }) =>
                    `${formatFixed(score, 2)} ${score === null ? "" : toWords(metric ?? "")}`,
                },
                { head: "Id", classes: ["minor"], cell: ({ id }) => <code>{id}</code> },
                {
                  head: "Saved",
                  classes: ["minor"],
                  cell: ({ created_at }) => <span className="muted">{formatDate(created_at)}</span>,
                },
                kindOf(job).makesModel && { head: "Actions", classes: ["bare"], cell: actionsCell },
              ]}
            />
          ) : (
            <EmptyState icon={Save} title="No checkpoint yet">
              Every validation saves a checkpoint.
            </EmptyState>
          )
        }
      </Loaded>
    </Card>
  );
}

/** A link to the finished version that stands for the checkpoint, or else the button that makes one. */
function VersionLinkOrButton({ name, checkpoint }: { name: string; checkpoint: string }) {
  const mayTrain = useAllows("train");
  const model = useQuery(modelsQuery).data?.find((candidate) => candidate.name === name);
  const version = model?.versions.find((candidate) => candidate.sealed && candidate.checkpoint === checkpoint);
  const add = () =>
    unwrap(api.POST("/api/v1/models/{name}/versions", { params: { path: { name } }, body: { checkpoint } })).then(() =>
      refresh("models"),
    );
  if (version) return <Link to={`/models/${name}`}>Version {version.version}</Link>;
  if (!model || !mayTrain) return null;
  return (
    <ConfirmButton
      label="Make a version"
      question={`Make this checkpoint a version of ${name}?`}
      confirmLabel="Make the version"
      action={add}
    >
      It is kept for as long as that version. It is not served, and is not the default, until you promote it on the
      model's page.
    </ConfirmButton>
  );
}
