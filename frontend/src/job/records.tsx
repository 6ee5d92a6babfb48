/** The tabs that show a job's records as they are. */

import { useQuery } from "@tanstack/react-query";
import { Download, FolderOpen, History, ScrollText } from "lucide-react";
import { address } from "../api/client";
import { artifactsQuery, attemptsQuery, logQuery } from "../api/queries";
import type { Job } from "../api/types";
import { toYaml } from "../recipes/document";
import { CopyButton, Segments } from "../ui/Controls";
import { State } from "../ui/Figures";
import { bytes, date, duration, NONE } from "../ui/format";
import { Card } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Table } from "../ui/Table";
import { Code, Prose } from "../ui/Text";
import { useChoice } from "../ui/view";

const FORMS = ["submitted", "resolved"] as const;

export function Recipe({ job }: { job: Job }) {
  const [form, choose] = useChoice("recipe", FORMS);
  const text = toYaml((form === "resolved" && job.resolved_recipe) || job.recipe);
  const actions = (
    <>
      {job.resolved_recipe && <Segments label="Form of the recipe" options={FORMS} value={form} onChange={choose} />}
      <CopyButton text={text} />
    </>
  );
  return (
    <Card title="Recipe" about="The resolved one has every default and automatic choice." actions={actions}>
      <Code label="Recipe as YAML">{text}</Code>
    </Card>
  );
}

export function Log({ job }: { job: Job }) {
  const query = useQuery({ ...logQuery(job.id), refetchInterval: job.state === "running" && 3000 }); // no event tells of it
  const download = query.data && (
    <a className="button" href={address("jobs", job.id, "logs")} download={`${job.id}.log`}>
      <Download />
      Download
    </a>
  );
  return (
    <Card title="Log" about="Of a long one, the end is shown." actions={download}>
      <Loaded query={query}>
        {(text) =>
          text ? (
            <div className="log">
              <Code label="Log text">{text}</Code>
            </div>
          ) : (
            <Empty icon={ScrollText} title="Nothing has been written yet" />
          )
        }
      </Loaded>
    </Card>
  );
}

export function Attempts({ job }: { job: Job }) {
  const lasted = (from: string, to: string | null) =>
    to ? duration((Date.parse(to) - Date.parse(from)) / 1000) : NONE;
  return (
    <Card flush>
      <Loaded query={useQuery(attemptsQuery(job.id))}>
        {(attempts) =>
          attempts.length ? (
            <Table
              label="Attempts"
              rows={attempts}
              rowKey={({ number }) => number}
              columns={[
                { head: "Attempt", as: ["tight"], cell: ({ number }) => <b>{number}</b> },
                {
                  head: "Outcome",
                  cell: ({ outcome, error }) => (
                    <>
                      <State state={outcome ?? "running"} />
                      <p className="hint">{error && <Prose text={error} />}</p>
                    </>
                  ),
                },
                {
                  head: "Where",
                  cell: ({ nodes }) =>
                    nodes.map(({ worker, gpus }, n) => (
                      <p key={n}>
                        {worker}, {gpus.length ? `GPU ${gpus.join(", ")}` : "CPU"}
                      </p>
                    )),
                },
                { head: "Started", as: ["minor"], cell: ({ started_at }) => date(started_at) },
                {
                  head: "Lasted",
                  as: ["number"],
                  cell: ({ started_at, finished_at }) => lasted(started_at, finished_at),
                },
              ]}
            />
          ) : (
            <Empty icon={History} title="No worker has taken this job yet" />
          )
        }
      </Loaded>
    </Card>
  );
}

export function Files({ job }: { job: Job }) {
  const link = ({ path }: { path: string }) => (
    <a href={address("jobs", job.id, "artifacts", ...path.split("/"))} download>
      {path}
    </a>
  );
  return (
    <Card flush>
      <Loaded query={useQuery(artifactsQuery(job.id))}>
        {(files) =>
          files.length ? (
            <Table
              label="Files"
              rows={files}
              rowKey={({ path }) => path}
              columns={[
                { head: "File", as: ["text"], cell: link },
                { head: "Size", as: ["number"], cell: (file) => bytes(file.bytes) },
              ]}
            />
          ) : (
            <Empty icon={FolderOpen} title="No files yet" />
          )
        }
      </Loaded>
    </Card>
  );
}
