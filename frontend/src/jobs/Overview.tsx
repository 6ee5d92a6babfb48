import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { jobsQuery, modelQuery } from "../api/queries";
import type { Job, TranslateResult, Version } from "../api/types";
import { CurveCharts } from "../charts/CurveCharts";
import { jobColour } from "../charts/lines";
import { imageFamily } from "../images/pictures";
import { SampleGrids } from "../images/SampleGrids";
import { translates } from "../models/model";
import { GateNotice, ServingNotice } from "../models/Promotion";
import { toYaml } from "../recipes/recipeYaml";
import { AttackReport } from "../reports/AttackReport";
import { CleaningReport } from "../reports/CleaningReport";
import { EvaluationReport } from "../reports/EvaluationReport";
import { LeftOutNotice } from "../reports/SentenceList";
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
  toTitle,
  toWords,
} from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Code } from "../ui/Text";
import { headlineScore, isActive, isRaw, makesModel, modelResultOf, resultOf, trains } from "./job";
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
  const evaluation = resultOf(job, "evaluate");
  const translation = resultOf(job, "translate");
  const attack = resultOf(job, "attack");
  if (evaluation) {
    return (
      <>
        <LeftOutNotice report={evaluation} />
        <EvaluationReport job={job.id} result={evaluation} />
      </>
    );
  }
  if (translation) return <NewCorpus result={translation} />;
  if (attack) {
    return (
      <>
        <LeftOutNotice report={attack} />
        <AttackReport job={job.id} result={attack} />
        {curves}
      </>
    );
  }
  return (
    <>
      {gate && <GateNotice gate={gate} />}
      <ServingNotice job={job} version={version} />
      {base?.won && <Notice tone="warn">Tuning did not beat the model that it started from, so that is kept.</Notice>}
      <Progress job={job} version={version} />
      {job.result && !makesModel(job) && <PlainResult result={job.result} />}
      {base && <BaseDomainNotice base={base} />}
      {hardening && <HardeningReport report={hardening} />}
      {job.kind === "sweep" ? <Trials sweep={job} withCurves /> : curves}
      {imageFamily(job.recipe) ? (
        <SampleGrids job={job} />
      ) : (
        trains(job) && (
          <>
            {translates(version) && <Samples job={job.id} />}
            <CleaningReport job={job} />
          </>
        )
      )}
      {makesModel(job) && <Checks job={job} />}
    </>
  );
}

/** Returns what to say in place of a training's curves while it has none. */
function whyNoCurves(job: Job): string | undefined {
  if (trains(job))
    return isActive(job) ? "The first points come after ten updates." : "It ended before its first point.";
}

/** Returns what a job's steps count, or null if that would tell the user nothing. */
function stepsLabel(job: Job): string | null {
  if (job.kind === "sweep") return "Trials ended";
  return trains(job) ? "Updates" : null;
}

/** The headline figures of a job: its progress, its best score and its size. */
function Progress({ job, version }: { job: Job; version: Version | undefined }) {
  const { fraction, step, eta_seconds } = job.progress;
  const { minutes, parameters } = modelResultOf(job);
  const best = headlineScore(job);
  const steps = stepsLabel(job);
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
      {makesModel(job) && !job.discarded && (
        <Stat label="Model">
          <Link to={`/models/${job.name}`}>{job.name}</Link>
        </Stat>
      )}
    </Stats>
  );
}

/** Says what the best score was measured on, and why the curve may not show it. */
function describeBestScore(job: Job, version: Version | undefined): string {
  const { best, base } = modelResultOf(job);
  const sentences = [
    job.validation ? `On ${job.validation.description}.` : "In validation.",
    (version?.averaged ?? best?.averaged) &&
      "It is the score of the average of the best checkpoints, so it is not on the curve.",
    base && `The score was ${formatFixed(base.score)} at the start.`,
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

/** The figures of the corpus that a `translate` job has made. */
function NewCorpus({ result }: { result: TranslateResult }) {
  return (
    <Stats>
      <Stat label="New corpus">
        <Link to={`/corpora/${result.corpus}`}>{result.corpus}</Link>
      </Stat>
      <Stat label="Pairs" note={isRaw(result) ? "From the raw model" : "As the endpoint translates"}>
        {formatCount(result.pairs)}
      </Stat>
      {Object.entries(result.dropped).map(([cause, dropped]) => (
        <Stat key={cause} label={`Dropped as ${toWords(cause)}`}>
          {formatCount(dropped)}
        </Stat>
      ))}
      {Object.entries(result.warning_counts ?? {}).map(([code, warnings]) => (
        <Stat key={code} label={toTitle(code)} note="Warnings in the pairs that are kept">
          {formatCount(warnings)}
        </Stat>
      ))}
    </Stats>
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
