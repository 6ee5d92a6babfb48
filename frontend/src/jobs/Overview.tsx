import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { jobsQuery, modelQuery } from "../api/queries";
import type { Job, Version } from "../api/types";
import { CurveCharts } from "../charts/CurveCharts";
import { jobColour } from "../charts/lines";
import { imageFamily } from "../images/pictures";
import { SampleGrids } from "../images/SampleGrids";
import { headlineScore, resultViewOf } from "../kinds/results";
import { kindOf } from "../kinds/table";
import { translates } from "../models/model";
import { GateNotice, ServingNotice } from "../models/Promotion";
import { toYaml } from "../recipes/recipeYaml";
import { CleaningReport } from "../reports/CleaningReport";
import { BaseDomainNotice, HardeningReport } from "../reports/TuningReport";
import { Stat, Stats } from "../ui/Figures";
import {
  formatCount,
  formatDuration,
  formatFixed,
  formatNumber,
  formatPercent,
  joinSentences,
  NO_VALUE,
} from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Code } from "../ui/Text";
import { isActive, modelResultOf } from "./job";
import { JobTable } from "./JobTable";
import { Samples } from "./Samples";
import { Trials } from "./Trials";

/** The first tab of a job: its progress and curves, and the report of its result. */
export function Overview({ job }: { job: Job }) {
  const { gate, hardening, base } = modelResultOf(job);
  const model = useQuery({ ...modelQuery(job.name), enabled: job.version !== null }).data;
  const version = model?.versions.find(({ version }) => version === job.version?.version);
  const curves = (
    <CurveCharts jobs={[{ id: job.id, label: job.name, colour: jobColour(job.id) }]} empty={whyNoCurves(job)} />
  );
  const resultView = resultViewOf(job);
  if (resultView) {
    return (
      <>
        {resultView.report}
        {resultView.withCurves && curves}
      </>
    );
  }
  const { makesModel, trains, hasTrials } = kindOf(job);
  return (
    <>
      {gate && <GateNotice gate={gate} />}
      <ServingNotice job={job} version={version} />
      {base?.won && <Notice tone="warn">Tuning did not beat the model that it started from, so that is kept.</Notice>}
      <Progress job={job} version={version} />
      {job.result && !makesModel && <PlainResult result={job.result} />}
      {base && <BaseDomainNotice base={base} />}
      {hardening && <HardeningReport report={hardening} />}
      {hasTrials ? <Trials sweep={job} withCurves /> : curves}
      {imageFamily(job.recipe)
        ? !job.erased && <SampleGrids job={job} />
        : trains && (
            <>
              {translates(version) && !job.erased && <Samples job={job.id} />}
              <CleaningReport job={job} />
            </>
          )}
      {makesModel && <Checks job={job} />}
    </>
  );
}

/** Returns what to say in place of a training's curves while it has none. */
function whyNoCurves(job: Job): string | undefined {
  if (kindOf(job).trains)
    return isActive(job) ? "The first points come after ten updates." : "It ended before its first point.";
}

/** The headline figures of a job: its progress, its best score and its size. */
function Progress({ job, version }: { job: Job; version: Version | undefined }) {
  const { fraction, step, eta_seconds } = job.progress;
  const { minutes, parameters } = modelResultOf(job);
  const best = headlineScore(job);
  const { makesModel, stepsLabel: steps } = kindOf(job);
  return (
    <Stats>
      {job.state !== "succeeded" && (
        <Stat label="Progress" note={<progress aria-label="Progress" value={fraction} />}>
          {formatPercent(fraction)}
        </Stat>
      )}
      {job.state === "running" && <Stat label="Time left">{eta_seconds ? formatDuration(eta_seconds) : NO_VALUE}</Stat>}
      {(best ?? steps) && (
        <Stat label={`Best ${best?.metric ?? "score"}`} note={steps && describeBestScore(job, version)}>
          {best?.value ?? NO_VALUE}
        </Stat>
      )}
      {steps && <Stat label={steps}>{formatCount(step)}</Stat>}
      {minutes !== undefined && <Stat label="Trained for">{formatDuration(60 * minutes)}</Stat>}
      {parameters !== undefined && <Stat label="Parameters">{formatNumber(Number(parameters.toPrecision(3)))}</Stat>}
      {makesModel && !job.discarded && (
        <Stat label="Model">
          <Link to={`/models/${job.name}`}>{job.name}</Link>
        </Stat>
      )}
    </Stats>
  );
}

/** Says what the best score was measured on, and why the curve may not show it. */
function describeBestScore(job: Job, version: Version | undefined): string {
  const { best, base, hinted_pairs } = modelResultOf(job);
  const sentences = [
    job.validation ? `On ${job.validation.description}.` : "In validation.",
    (version?.averaged ?? best?.averaged) &&
      "It is the score of the average of the best checkpoints, so it is not on the curve.",
    base && `The score was ${formatFixed(base.score)} at the start.`,
    Object.values(hinted_pairs ?? {}).some(Boolean) && "Some validation pairs had hints.",
  ];
  return joinSentences(...sentences);
}

/** The result of a kind of job that has no report of its own here, as YAML. */
function PlainResult({ result }: { result: object }) {
  return (
    <Card title="Result">
      <Code label="Result as YAML">{toYaml(result)}</Code>
    </Card>
  );
}

/** The jobs that this job's gate or hardening has started. They are newer than any trial, so one page has them all. */
function Checks({ job }: { job: Job }) {
  const checks = useQuery(jobsQuery({ parent: job.id, limit: 50 })).data?.items.filter((child) => !child.role.trial);
  return checks?.length ? (
    <Card title="Checks" about="These jobs measure it for its gate and its report." flush>
      <JobTable jobs={checks} />
    </Card>
  ) : null;
}
