import { useQuery } from "@tanstack/react-query";
import { Save } from "lucide-react";
import { checkpointsQuery } from "../api/queries";
import type { Checkpoint, Job } from "../api/types";
import { makesModel } from "../jobs/facts";
import { ExportLink, ModelLinks } from "../models/ModelLinks";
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
