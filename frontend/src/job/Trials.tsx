import { useQuery } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { Link } from "react-router";
import { allJobsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { jobColours } from "../charts/colours";
import { CurveCharts } from "../charts/CurveCharts";
import { compareLink } from "../compare/link";
import { metricOf, stateOf, trialNumber } from "../jobs/facts";
import { Badge, State, Swatch } from "../ui/Figures";
import { figure, fixed, merit, title } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { usePage } from "../ui/view";

/** A sweep's trials, the best first, with the curves of those on the page. */
export function Trials({ sweep, withCurves }: { sweep: Job; withCurves: boolean }) {
  const query = useQuery(allJobsQuery({ parent: sweep.id }));
  const paging = usePage(8, `page-${sweep.id}`);
  const scored = query.data?.find((trial) => trialNumber(trial) && trial.progress.best_score !== null);
  const metric = metricOf(scored ?? sweep);
  const measuredOn = scored?.validation ? `, on ${scored.validation.description}` : "";
  const worth = ({ progress }: Job) => (progress.best_score === null ? -1e300 : merit(metric, progress.best_score));
  const trials = (query.data ?? []).filter(trialNumber).sort((one, other) => worth(other) - worth(one));
  const best = trials.find((trial) => trial.state === "succeeded");
  const shown = trials.slice(paging.offset, paging.offset + paging.limit);
  const ids = shown.toSorted((one, other) => trialNumber(one)! - trialNumber(other)!).map((trial) => trial.id);
  const colours = jobColours(ids);
  const runs = shown.map((trial) => ({
    id: trial.id,
    label: `Trial ${trialNumber(trial)}`,
    colour: colours[ids.indexOf(trial.id)]!,
  }));

  function name(trial: Job) {
    const run = runs[shown.indexOf(trial)]!;
    return (
      <div className="row nowrap">
        <Swatch colour={run.colour} />
        <Link className="name" to={`/jobs/${trial.id}`}>
          {run.label}
        </Link>
        {trial === best && <Badge tone="good">Best</Badge>}
      </div>
    );
  }
  function value(trial: Job, path: string) {
    const found = (trial.role.values as Record<string, string | number | boolean>)[path];
    return typeof found === "number" ? figure(found) : String(found);
  }
  const compare = ids.length > 1 && (
    <Link className="button" to={compareLink(ids)}>
      <ChartLine />
      Compare these
    </Link>
  );
  return (
    <>
      <Card
        title={`Trials of ${sweep.name}`}
        about={`The best first${measuredOn}. A score may be that of a mean of checkpoints, which is on no curve.`}
        actions={compare}
        flush
      >
        <Loaded query={query}>
          {() => (
            <Table
              label="Trials"
              rows={shown}
              rowKey={(trial) => trial.id}
              columns={[
                { head: "Trial", cell: name },
                { head: "State", cell: (trial) => <State state={stateOf(trial)} /> },
                ...Object.keys(sweep.recipe.search as object).map((path) => ({
                  head: path,
                  cell: (trial: Job) => value(trial, path),
                })),
                { head: title(metric), as: ["number"], cell: (trial) => <b>{fixed(trial.progress.best_score, 2)}</b> },
              ]}
            />
          )}
        </Loaded>
        <Pager paging={paging} total={trials.length} label={`Pages of sweep ${sweep.id}`} />
      </Card>
      {withCurves && <CurveCharts runs={runs} />}
    </>
  );
}
