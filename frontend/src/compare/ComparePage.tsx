import { keepPreviousData, useQueries, useQuery } from "@tanstack/react-query";
import { ChartLine, Plus, X } from "lucide-react";
import { Link } from "react-router";
import { jobQuery, jobsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { jobColours } from "../charts/colours";
import { CurveCharts, type Run } from "../charts/CurveCharts";
import { Trials } from "../job/Trials";
import { headline, labelOf, stateOf, subjectOf } from "../jobs/facts";
import { SearchBox, Toggle } from "../ui/Controls";
import { Swatch } from "../ui/Figures";
import { NONE, title } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Failure, Loading, Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { useTyped, useView } from "../ui/view";
import { settingsOf, type Setting } from "./differences";
import { comparedIn, MAX_COMPARED } from "./link";

export function ComparePage() {
  const [params, change] = useView();
  const ids = comparedIn(params).slice(0, MAX_COMPARED);
  const choose = (chosen: string[]) => change({ jobs: chosen.join("_") });
  const queries = useQueries({ queries: ids.map(jobQuery) });
  const jobs = queries.flatMap(({ data }) => data ?? []);
  const [sweeps, others] = [jobs.filter((job) => job.kind === "sweep"), jobs.filter((job) => job.kind !== "sweep")];
  const colours = jobColours(others.map((job) => job.id));
  const runs = others.map((job, n) => ({ id: job.id, label: labelOf(job), colour: colours[n]! }));

  return (
    <Page title="Compare" about="Curves overlaid, and the settings that differ.">
      <Card>
        <div className="stack">
          {ids.length > 0 && (
            <ul className="row chips" aria-label="Compared jobs">
              {ids.map((id, n) => {
                const [job, run] = [queries[n]?.data, runs.find((own) => own.id === id)];
                return (
                  <li key={id}>
                    {run && <Swatch colour={run.colour} />}
                    <Link to={`/jobs/${id}`}>{job ? labelOf(job) : id}</Link>
                    <button className="icon" aria-label={`Remove ${id}`} onClick={() => choose(ids.toSpliced(n, 1))}>
                      <X />
                    </button>
                  </li>
                );
              })}
            </ul>
          )}
          {ids.length < MAX_COMPARED && <Adder chosen={ids} onAdd={(id) => choose([...ids, id])} />}
        </div>
      </Card>
      <Failure error={queries.find((query) => !query.data && query.error)?.error ?? null} />
      {!jobs.length && queries.some((query) => query.isPending) && <Loading />}
      {!ids.length && (
        <Card>
          <Empty icon={ChartLine} title="Nothing to compare yet">
            Add jobs above, or tick some in the <Link to="/jobs">list of jobs</Link>.
          </Empty>
        </Card>
      )}
      <UnlikeScores jobs={jobs} />
      {runs.length > 0 && <CurveCharts runs={runs} empty="None of these jobs has a curve." />}
      {runs.length > 0 && <Settings jobs={others} runs={runs} />}
      {sweeps.map((sweep) => (
        <Trials key={sweep.id} sweep={sweep} withCurves={!runs.length} />
      ))}
    </Page>
  );
}

function Adder({ chosen, onAdd }: { chosen: string[]; onAdd: (id: string) => void }) {
  const [typed, type, search] = useTyped("search");
  const found = useQuery({
    ...jobsQuery({ search: search.trim() || undefined, children: Boolean(search), limit: 50 }),
    placeholderData: keepPreviousData,
  });
  const hasCurves = (job: Job) => ["train", "tune", "sweep"].includes(job.kind) || job.progress.best_score !== null;
  const offered = found.data?.items.filter((job) => hasCurves(job) && !chosen.includes(job.id)).slice(0, 5);
  return (
    <div className="row">
      <SearchBox label="Find a job to add" value={typed} onChange={type} />
      {offered?.map((job) => (
        <button key={job.id} title={`${title(job.kind)} ${subjectOf(job)}`} onClick={() => onAdd(job.id)}>
          <Plus />
          {labelOf(job)}
        </button>
      ))}
      {search && offered?.length === 0 && <span className="muted">No other job with curves matches.</span>}
      <Failure error={found.error} />
    </div>
  );
}

function UnlikeScores({ jobs }: { jobs: Job[] }) {
  const scored = jobs.filter((job) => job.validation);
  const differ = (values: unknown[]) => new Set(values).size > 1;
  const causes = [
    differ(scored.map((job) => job.metric)) && "They are of different metrics.",
    differ(scored.map((job) => job.validation?.description)) && "They were measured on different data.",
    scored.some((job) => job.validation?.part === "trained_on") &&
      "A score on training pairs says nothing of new text.",
  ].filter(Boolean);
  if (scored.length < 2 || !causes.length) return null;
  return (
    <Notice tone="warn" title="These scores do not compare">
      {[...causes, "To compare the models, evaluate them on one corpus."].join(" ")}
    </Notice>
  );
}

function Settings({ jobs, runs }: { jobs: Job[]; runs: Run[] }) {
  const [params, change] = useView();
  const all = params.has("settings") || jobs.length === 1;
  const outcomes: Setting[] = [
    { path: "State", values: jobs.map((job) => title(stateOf(job))), differs: false },
    {
      path: "Score",
      values: jobs.map(headline).map((found) => (found ? `${found.value} ${found.metric}` : undefined)),
      differs: false,
    },
    { path: "Measured on", values: jobs.map((job) => job.validation?.description), differs: false },
  ];
  const settings = settingsOf(jobs.map((job) => job.resolved_recipe ?? job.recipe)).filter((row) => all || row.differs);
  const toggle = jobs.length > 1 && (
    <Toggle checked={!all} onChange={(on) => change({ settings: on ? null : "all" })}>
      Only those that differ
    </Toggle>
  );
  return (
    <Card
      title="Settings"
      about={settings.length ? "With the automatic choices made." : "They are all the same."}
      actions={toggle}
      flush
    >
      <Table
        label="Settings of the compared jobs"
        rows={[...outcomes, ...settings]}
        rowKey={(row) => row.path}
        columns={[
          {
            head: "Setting",
            as: ["tight"],
            cell: (row) => (outcomes.includes(row) ? <b>{row.path}</b> : <code>{row.path}</code>),
          },
          ...runs.map((run, n) => ({ head: run.label, cell: (row: Setting) => row.values[n] ?? NONE })),
        ]}
      />
    </Card>
  );
}
