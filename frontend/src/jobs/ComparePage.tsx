import { keepPreviousData, useQueries, useQuery } from "@tanstack/react-query";
import { ChartLine, Plus, X } from "lucide-react";
import { Link } from "react-router";
import { jobQuery, jobsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { CurveCharts } from "../charts/CurveCharts";
import { jobColours } from "../charts/lines";
import { headlineScore } from "../kinds/results";
import { kindOf } from "../kinds/table";
import { SearchBox, Toggle } from "../ui/Controls";
import { Swatch } from "../ui/Figures";
import { NO_VALUE, toTitle } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { EmptyState, ErrorNotice, Loading, Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { useUrlParams, useUrlText } from "../ui/urlState";
import { comparedJobIds, describeSubject, displayState, jobLabel, MAX_COMPARED } from "./job";
import { Trials } from "./Trials";

/** Overlays the curves of several jobs, and lists the settings in which they differ. */
export function ComparePage() {
  const [params, setParams] = useUrlParams();
  const ids = comparedJobIds(params).slice(0, MAX_COMPARED);
  const choose = (chosen: string[]) => setParams({ jobs: chosen.join("_") });
  const queries = useQueries({ queries: ids.map(jobQuery) });
  const jobs = queries.flatMap(({ data }) => data ?? []);
  const sweeps = jobs.filter((job) => kindOf(job).hasTrials);
  const singleJobs = jobs.filter((job) => !kindOf(job).hasTrials);
  const colours = jobColours(singleJobs.map((job) => job.id));
  const chartedJobs = singleJobs.map((job, n) => ({ id: job.id, label: jobLabel(job), colour: colours[n]! }));

  return (
    <Page title="Compare" about="See the curves of several jobs together, and the settings in which they differ.">
      <Card>
        <div className="stack">
          {ids.length > 0 && (
            <ul className="row chips" aria-label="Compared jobs">
              {ids.map((id, n) => {
                const job = queries[n]?.data;
                const chartedJob = chartedJobs.find((charted) => charted.id === id);
                return (
                  <li key={id}>
                    {chartedJob && <Swatch colour={chartedJob.colour} />}
                    <Link to={`/jobs/${id}`}>{job ? jobLabel(job) : id}</Link>
                    <button className="icon" aria-label={`Remove ${id}`} onClick={() => choose(ids.toSpliced(n, 1))}>
                      <X />
                    </button>
                  </li>
                );
              })}
            </ul>
          )}
          {ids.length < MAX_COMPARED && <JobSearch chosen={ids} onAdd={(id) => choose([...ids, id])} />}
        </div>
      </Card>
      <ErrorNotice error={queries.find((query) => !query.data && query.error)?.error ?? null} />
      {!jobs.length && queries.some((query) => query.isPending) && <Loading />}
      {!ids.length && (
        <Card>
          <EmptyState icon={ChartLine} title="Nothing to compare yet">
            Add jobs above, or tick some in the <Link to="/jobs">list of jobs</Link>.
          </EmptyState>
        </Card>
      )}
      <IncomparableScoresNotice jobs={jobs} />
      {chartedJobs.length > 0 && <CurveCharts jobs={chartedJobs} empty="None of these jobs has a curve." />}
      {chartedJobs.length > 0 && <SettingsTable jobs={singleJobs} />}
      {sweeps.map((sweep) => (
        <Trials key={sweep.id} sweep={sweep} withCurves={!chartedJobs.length} />
      ))}
    </Page>
  );
}

/** A search box with a button for each of the first jobs that match and have curves. */
function JobSearch({ chosen, onAdd }: { chosen: string[]; onAdd: (id: string) => void }) {
  const [typed, setTyped, search] = useUrlText("search");
  const matches = useQuery({
    ...jobsQuery({ search: search.trim() || undefined, children: Boolean(search), limit: 50 }),
    placeholderData: keepPreviousData,
  });
  const hasCurves = (job: Job) => kindOf(job).trains || kindOf(job).hasTrials || job.progress.best_score !== null;
  const offered = matches.data?.items.filter((job) => hasCurves(job) && !chosen.includes(job.id)).slice(0, 5);
  return (
    <div className="row">
      <SearchBox label="Find a job to add" value={typed} onChange={setTyped} />
      {offered?.map((job) => (
        <button key={job.id} title={`${toTitle(job.kind)} ${describeSubject(job)}`} onClick={() => onAdd(job.id)}>
          <Plus />
          {jobLabel(job)}
        </button>
      ))}
      {search && offered?.length === 0 && <span className="muted">No other job with curves matches.</span>}
      <ErrorNotice error={matches.error} />
    </div>
  );
}

/** Warns if the jobs' scores are of different metrics or data, and so cannot be compared. */
function IncomparableScoresNotice({ jobs }: { jobs: Job[] }) {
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

function SettingsTable({ jobs }: { jobs: Job[] }) {
  const [params, setParams] = useUrlParams();
  const showsAll = params.has("settings") || jobs.length === 1;
  const outcomes: Setting[] = [
    { path: "State", values: jobs.map((job) => toTitle(displayState(job))), differs: false },
    {
      path: "Score",
      values: jobs.map(headlineScore).map((score) => (score ? `${score.value} ${score.metric}` : undefined)),
      differs: false,
    },
    { path: "Measured on", values: jobs.map((job) => job.validation?.description), differs: false },
  ];
  const settings = settingsOf(jobs.map((job) => job.resolved_recipe ?? job.recipe)).filter(
    (row) => showsAll || row.differs,
  );
  const toggle = jobs.length > 1 && (
    <Toggle checked={!showsAll} onChange={(on) => setParams({ settings: on ? null : "all" })}>
      Only those that differ
    </Toggle>
  );
  return (
    <Card
      title="Settings"
      about={
        settings.length
          ? "These are the resolved settings, with every automatic choice made."
          : "They are all the same."
      }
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
            classes: ["tight"],
            cell: (row) => (outcomes.includes(row) ? <b>{row.path}</b> : <code>{row.path}</code>),
          },
          ...jobs.map((job, n) => ({ head: jobLabel(job), cell: (row: Setting) => row.values[n] ?? NO_VALUE })),
        ]}
      />
    </Card>
  );
}

interface Setting {
  path: string;
  /** Its value in each recipe, or undefined for a recipe that lacks it. */
  values: (string | undefined)[];
  differs: boolean;
}

/** Returns the dotted path and the text of each setting within a value. */
function flatten(value: unknown, path: string): [string, string][] {
  if (value == null) return [];
  if (typeof value !== "object") return [[path, typeof value === "string" ? value : JSON.stringify(value)]];
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) {
    return value.length ? [[path, value.join(", ")]] : [];
  }
  return Object.entries(value).flatMap(([key, part]) => flatten(part, path ? `${path}.${key}` : key));
}

/** Returns every setting that any of the recipes has, in the order of their paths. */
function settingsOf(recipes: unknown[]): Setting[] {
  const flatRecipes = recipes.map((recipe) => new Map(flatten(recipe, "")));
  return [...new Set(flatRecipes.flatMap((settings) => [...settings.keys()]))].sort().map((path) => {
    const values = flatRecipes.map((settings) => settings.get(path));
    return { path, values, differs: new Set(values).size > 1 };
  });
}
