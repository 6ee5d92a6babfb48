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
import type { Job } from "../api/types";
import { jobColour } from "../charts/colours";
import { CurveCharts } from "../charts/CurveCharts";
import { imageFamily } from "../images/facts";
import { Sheets } from "../images/Sheets";
import { headline, isActive, makesModel, reasonOf, trains } from "../jobs/facts";
import { JobTable } from "../jobs/JobTable";
import { translates } from "../models/facts";
import { AttackReport } from "../reports/AttackReport";
import { EvaluationReport } from "../reports/EvaluationReport";
import { HardeningReport } from "../reports/HardeningReport";
import { Stat, Stats } from "../ui/Figures";
import { count, duration, figure, fixed, NONE, percent, title, words } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Cleaning } from "./Cleaning";
import { Samples } from "./Samples";
import { Trials } from "./Trials";

export function Overview({ job }: { job: Job }) {
  const result: unknown = job.result;
  const { gate, hardening, base } = (result ?? {}) as Partial<TrainingResult> & { gate?: Gate };
  const model = useQuery({ ...modelQuery(job.name), enabled: trains(job) && !job.parent_id }).data;
  const version = model?.versions.find((own) => own.job === job.id);
  const curves = (
    <CurveCharts runs={[{ id: job.id, label: job.name, colour: jobColour(job.id) }]} empty={emptiness(job)} />
  );
  if (result && job.kind === "evaluate") return <EvaluationReport job={job.id} result={result as EvaluationResult} />;
  if (result && job.kind === "translate") return <NewCorpus result={result as TranslateResult} />;
  if (result && job.kind === "attack") {
    return (
      <>
        <AttackReport job={job.id} result={result as AttackResult} />
        {curves}
      </>
    );
  }
  return (
    <>
      {gate && (
        <Notice
          tone={gate.promoted ? "good" : "warn"}
          title={gate.promoted ? "Promoted by its gate" : "Held back by its gate"}
        >
          {reasonOf(gate)}
        </Notice>
      )}
      {base?.won && <Notice tone="warn">Tuning did not beat the model that it started from, so that is kept.</Notice>}
      <Progress job={job} />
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

function Progress({ job }: { job: Job }) {
  const { fraction, step, eta_seconds } = job.progress;
  const { minutes, parameters, base } = (job.result ?? {}) as Partial<TrainingResult>;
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
        <Stat
          label={`Best ${best?.metric ?? "score"}`}
          note={base ? `From ${fixed(base.score)} at the start` : steps && "In validation"}
        >
          {best?.value ?? NONE}
        </Stat>
      )}
      {steps && <Stat label={steps}>{count(step)}</Stat>}
      {minutes !== undefined && <Stat label="Trained for">{duration(60 * minutes)}</Stat>}
      {parameters !== undefined && <Stat label="Parameters">{figure(Number(parameters.toPrecision(3)))}</Stat>}
      {makesModel(job) && (
        <Stat label="Model">
          <Link to={`/models/${job.name}`}>{job.name}</Link>
        </Stat>
      )}
    </Stats>
  );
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
