import { useQuery } from "@tanstack/react-query";
import { Save } from "lucide-react";
import { Link } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { checkpointsQuery, modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Checkpoint, Job } from "../api/types";
import { makesModel } from "../jobs/facts";
import { ExportLink, ModelLinks } from "../models/ModelLinks";
import { Confirm } from "../ui/Confirm";
import { Badge } from "../ui/Figures";
import { count, date, fixed, words } from "../ui/format";
import { Card } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Table } from "../ui/Table";

export function Checkpoints({ job }: { job: Job }) {
  const step = (checkpoint: Checkpoint) => (
    <div className="row">
      <b>{count(checkpoint.step)}</b>
      {checkpoint.best && <Badge tone="good">Best</Badge>}
      {checkpoint.averaged && <Badge>Mean of the best</Badge>}
    </div>
  );
  const uses = ({ id }: Checkpoint) => (
    <div className="row end nowrap quiet">
      <AsVersion name={job.name} checkpoint={id} />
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
                { head: "Update", cell: step },
                {
                  head: "Score",
                  as: ["number"],
                  cell: ({ score, metric }) => `${fixed(score, 2)} ${score === null ? "" : words(metric ?? "")}`,
                },
                { head: "Id", as: ["minor"], cell: ({ id }) => <code>{id}</code> },
                {
                  head: "Saved",
                  as: ["minor"],
                  cell: ({ created_at }) => <span className="muted">{date(created_at)}</span>,
                },
                makesModel(job) && { head: "Actions", as: ["bare"], cell: uses },
              ]}
            />
          ) : (
            <Empty icon={Save} title="No checkpoint yet">
              Every validation saves one.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

/** A link to the finished version that stands for the checkpoint, or else the button that makes one. */
function AsVersion({ name, checkpoint }: { name: string; checkpoint: string }) {
  const mayTrain = useAllows("train");
  const model = useQuery(modelsQuery).data?.find((own) => own.name === name);
  const version = model?.versions.find((own) => own.sealed && own.checkpoint === checkpoint);
  const add = () =>
    answer(api.POST("/api/v1/models/{name}/versions", { params: { path: { name } }, body: { checkpoint } })).then(() =>
      refresh("models"),
    );
  if (version) return <Link to={`/models/${name}`}>Version {version.version}</Link>;
  if (!model || !mayTrain) return null;
  return (
    <Confirm
      label="Make a version"
      question={`Make this checkpoint a version of ${name}?`}
      verb="Make the version"
      action={add}
    >
      It is kept for as long as that version. It is not served, and is not the default, until you promote it on the
      model's page.
    </Confirm>
  );
}
