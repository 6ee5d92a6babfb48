import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { jobsQuery, modelQuery } from "../api/queries";
import {
  isRaw,
  type AttackResult,
  type EvaluationResult,
  type Gate,
  type TrainingResult,
  type TranslateResult,
} from "../api/results";
import type { Job, Version } from "../api/types";
import { jobColour } from "../charts/colours";
import { CurveCharts } from "../charts/CurveCharts";
import { imageFamily } from "../images/facts";
import { Sheets } from "../images/Sheets";
import { headline, isActive, makesModel, trains } from "../jobs/facts";
import { JobTable } from "../jobs/JobTable";
import { translates } from "../models/facts";
import { GateVerdict } from "../models/GateVerdict";
import { AttackReport } from "../reports/AttackReport";
import { EvaluationReport } from "../reports/EvaluationReport";
import { HardeningReport } from "../reports/HardeningReport";
import { LeftOutNotice } from "../reports/LeftOutNotice";
import { Stat, Stats } from "../ui/Figures";
import { count, duration, figure, fixed, NONE, percent, title, words } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { BaseDomain } from "./BaseDomain";
import { Cleaning } from "./Cleaning";
import { Samples } from "./Samples";
import { Serving } from "./Serving";
import { Trials } from "./Trials";

export function Overview({ job }: { job: Job }) {
  const result: unknown = job.result;
  const { gate, hardening, base } = (result ?? {}) as Partial<TrainingResult> & { gate?: Gate };
  const model = useQuery({ ...modelQuery(job.name), enabled: job.version !== null }).data;
  const version = model?.versions.find((own) => own.version === job.version?.version);
  const curves = (
    <CurveCharts runs={[{ id: job.id, label: job.name, colour: jobColour(job.id) }]} empty={emptiness(job)} />
  );
  if (result && job.kind === "evaluate") {
    return (
      <>
        <LeftOutNotice {...result} />
        <EvaluationReport job={job.id} result={result as EvaluationResult} />
      </>
    );
  }
  if (result && job.kind === "translate") return <NewCorpus result={result as TranslateResult} />;
  if (result && job.kind === "attack") {
    return (
      <>
        <LeftOutNotice {...result} />
        <AttackReport job={job.id} result={result as AttackResult} />
        {curves}
      </>
    );
  }
  return (
    <>
      {gate && <GateVerdict gate={gate} />}
      <Serving job={job} version={version} />
      {base?.won && <Notice tone="warn">Tuning did not beat the model that it started from, so that is kept.</Notice>}
      <Progress job={job} version={version} />
      {base && <BaseDomain base={base} />}
      {hardening && <HardeningReport report={hardening} />}
      {job.kind === "sweep" ? <Trials sweep={job} withCurves /> : curves}
      {imageFamily(job.recipe) ? (
        <Sheets job={job} />
      ) : (
        trains(job) && (
          <>
            {translates(version) && <Samples job={job.id} />}
            <Cleaning job={job} />
          </>
        )
      )}
      {makesModel(job) && <Checks job={job} />}
    </>
  );
}

function emptiness(job: Job): string | undefined {
  if (trains(job))
    return isActive(job) ? "The first points come after ten updates." : "It ended before its first point.";
}

function Progress({ job, version }: { job: Job; version: Version | undefined }) {
  const { fraction, step, eta_seconds } = job.progress;
  const { minutes, parameters } = (job.result ?? {}) as Partial<TrainingResult>;
  const best = headline(job);
  const steps = job.kind === "sweep" ? "Trials ended" : trains(job) ? "Updates" : null;
  return (
    <Stats>
      {job.state !== "succeeded" && (
        <Stat label="Progress" note={<progress aria-label="Progress" value={fraction} />}>
          {percent(fraction)}
        </Stat>
      )}
      {job.state === "running" && <Stat label="Time left">{eta_seconds ? duration(eta_seconds) : NONE}</Stat>}
      {(best ?? steps) && (
        <Stat label={`Best ${best?.metric ?? "score"}`} note={steps && originOfBest(job, version)}>
          {best?.value ?? NONE}
        </Stat>
      )}
      {steps && <Stat label={steps}>{count(step)}</Stat>}
      {minutes !== undefined && <Stat label="Trained for">{duration(60 * minutes)}</Stat>}
      {parameters !== undefined && <Stat label="Parameters">{figure(Number(parameters.toPrecision(3)))}</Stat>}
      {makesModel(job) && !job.discarded && (
        <Stat label="Model">
          <Link to={`/models/${job.name}`}>{job.name}</Link>
        </Stat>
      )}
    </Stats>
  );
}

/** What the best score was measured on, and why the curve may not show it. */
function originOfBest(job: Job, version: Version | undefined): string {
  const { best, base } = (job.result ?? {}) as Partial<TrainingResult>;
  const sentences = [
    job.validation ? `On ${job.validation.description}.` : "In validation.",
    (version?.averaged ?? best?.averaged) && "Of the average of the best checkpoints, so it is not on the curve.",
    base && `From ${fixed(base.score)} at the start.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function NewCorpus({ result }: { result: TranslateResult }) {
  return (
    <Stats>
      <Stat label="New corpus">
        <Link to={`/corpora/${result.corpus}`}>{result.corpus}</Link>
      </Stat>
      <Stat label="Pairs" note={isRaw(result) ? "From the raw model" : "As the endpoint translates"}>
        {count(result.pairs)}
      </Stat>
      {Object.entries(result.dropped).map(([cause, dropped]) => (
        <Stat key={cause} label={`Dropped as ${words(cause)}`}>
          {count(dropped)}
        </Stat>
      ))}
      {Object.entries(result.warning_counts ?? {}).map(([code, warnings]) => (
        <Stat key={code} label={title(code)} note="Warnings in the pairs that are kept">
          {count(warnings)}
        </Stat>
      ))}
    </Stats>
  );
}

/** The jobs that a gate or a hardening has started. They are newer than any trial. */
function Checks({ job }: { job: Job }) {
  const checks = useQuery(jobsQuery({ parent: job.id, limit: 50 })).data?.items.filter((child) => !child.role.trial);
  return checks?.length ? (
    <Card title="Checks" about="The jobs behind its gate and its report." flush>
      <JobTable jobs={checks} />
    </Card>
  ) : null;
}
