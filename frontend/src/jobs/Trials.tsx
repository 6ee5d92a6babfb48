import { useQuery } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { Link } from "react-router";
import { allJobsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { CurveCharts } from "../charts/CurveCharts";
import { jobColours } from "../charts/lines";
import { Badge, StateBadge, Swatch } from "../ui/Figures";
import { formatFixed, formatNumber, toTitle } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { usePaging } from "../ui/urlState";
import { bestScoreMetric, compareLink, displayState, trialNumber } from "./job";

/** A sweep's trials, the best first, with the curves of those on the page. */
export function Trials({ sweep, withCurves }: { sweep: Job; withCurves: boolean }) {
  const query = useQuery(allJobsQuery({ parent: sweep.id }));
  const paging = usePaging(8, `page-${sweep.id}`);
  const scored = query.data?.find((trial) => trialNumber(trial) && trial.progress.best_score !== null);
  const metric = bestScoreMetric(scored ?? sweep);
  const measuredOn = scored?.validation ? `, on ${scored.validation.description}` : "";
  const sign = scored?.higher_is_better === false ? -1 : 1;
  const rankingScore = ({ progress }: Job) =>
    progress.best_score === null ? -Number.MAX_VALUE : sign * progress.best_score;
  const trials = (query.data ?? []).filter(trialNumber).sort((a, b) => rankingScore(b) - rankingScore(a));
  const best = trials.find((trial) => trial.state === "succeeded");
  const shown = trials.slice(paging.offset, paging.offset + paging.limit);
  const ids = shown.toSorted((a, b) => trialNumber(a)! - trialNumber(b)!).map((trial) => trial.id);
  const colours = jobColours(ids);
  const chartedJobs = shown.map((trial) => ({
    id: trial.id,
    label: `Trial ${trialNumber(trial)}`,
    colour: colours[ids.indexOf(trial.id)]!,
  }));

  function nameCell(trial: Job) {
    const chartedJob = chartedJobs[shown.indexOf(trial)]!;
    return (
      <div className="row nowrap">
        <Swatch colour={chartedJob.colour} />
        <Link className="name" to={`/jobs/${trial.id}`}>
          {chartedJob.label}
        </Link>
        {trial === best && <Badge tone="good">Best</Badge>}
      </div>
    );
  }
  function settingCell(trial: Job, path: string) {
    const setting = (trial.role.values as Record<string, string | number | boolean>)[path];
    return typeof setting === "number" ? formatNumber(setting) : String(setting);
  }
  const compareButton = ids.length > 1 && (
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
        actions={compareButton}
        flush
      >
        <Loaded query={query}>
          {() => (
            <Table
              label="Trials"
              rows={shown}
              rowKey={(trial) => trial.id}
              columns={[
                { head: "Trial", cell: nameCell },
                { head: "State", cell: (trial) => <StateBadge state={displayState(trial)} /> },
                ...Object.keys(sweep.recipe.search as object).map((path) => ({
                  head: path,
                  cell: (trial: Job) => settingCell(trial, path),
                })),
                {
                  head: toTitle(metric),
                  classes: ["number"],
                  cell: (trial) => <b>{formatFixed(trial.progress.best_score, 2)}</b>,
                },
              ]}
            />
          )}
        </Loaded>
        <Pager paging={paging} total={trials.length} label={`Pages of sweep ${sweep.id}`} />
      </Card>
      {withCurves && <CurveCharts jobs={chartedJobs} />}
    </>
  );
}
