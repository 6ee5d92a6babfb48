import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { sparklinesQuery } from "../api/queries";
import type { Job } from "../api/types";
import { curveTitle } from "../charts/curves";
import { jobColour } from "../charts/lines";
import { Sparkline } from "../charts/Sparkline";
import { headlineScore } from "../kinds/results";
import { StateBadge } from "../ui/Figures";
import { formatCount, formatDate, formatDuration, formatPercent, toTitle } from "../ui/format";
import { Table } from "../ui/Table";
import { Message } from "../ui/Text";
import { describeSubject, displayState, trialNumber } from "./job";

const SPARKLINE_CURVES = ["train/loss", "train/reward"];

interface JobTableProps {
  jobs: Job[];
  selection?: { ids: string[]; onChange: (ids: string[]) => void };
}

/** A table of jobs with their states, scores and curves. With `selection`, each row has a checkbox. */
export function JobTable({ jobs, selection }: JobTableProps) {
  const startedIds = jobs.filter((job) => job.attempt > 0).map((job) => job.id);
  const curves = useQuery(sparklinesQuery(startedIds, SPARKLINE_CURVES)).data;

  function checkbox(job: Job) {
    const { ids, onChange } = selection!;
    const toggle = () => onChange(ids.includes(job.id) ? ids.filter((id) => id !== job.id) : [...ids, job.id]);
    return (
      <input
        type="checkbox"
        aria-label={`Select ${job.name} ${job.id}`}
        checked={ids.includes(job.id)}
        onChange={toggle}
      />
    );
  }
  function sparkline(job: Job) {
    const [curve] = Object.entries(curves?.[job.id] ?? {});
    if (!curve) return null;
    const [name, points] = curve;
    return <Sparkline name={curveTitle(name)} points={points} colour={jobColour(job.id)} />;
  }
  return (
    <Table
      label="Jobs"
      rows={jobs}
      rowKey={(job) => job.id}
      columns={[
        selection !== undefined && { head: "Select", classes: ["bare", "tight"], cell: checkbox },
        { head: "Job", cell: (job) => <NameCell job={job} /> },
        { head: "State", cell: (job) => <StateCell job={job} /> },
        { head: "Score", classes: ["number", "minor"], cell: (job) => <ScoreCell job={job} /> },
        { head: "Curve", classes: ["minor", "tight"], cell: sparkline },
        {
          head: "Submitted",
          classes: ["minor", "tight"],
          cell: (job) => <span className="muted">{formatDate(job.created_at)}</span>,
        },
      ]}
    />
  );
}

function NameCell({ job }: { job: Job }) {
  return (
    <>
      <Link className="name" to={`/jobs/${job.id}`}>
        {job.name}
        {trialNumber(job) && ` trial ${trialNumber(job)}`}
      </Link>
      <p className="hint clamped">
        {toTitle(job.kind)} {describeSubject(job)}
      </p>
    </>
  );
}

function StateCell({ job }: { job: Job }) {
  const { fraction, eta_seconds } = job.progress;
  const score = headlineScore(job);
  const reason = job.waiting ? `No. ${formatCount(job.waiting.position)} in line. ${job.waiting.reason}` : job.error;
  return (
    <div className="job-state">
      <StateBadge state={displayState(job)} />
      {score && <p className="hint on-phone">{`${score.value} ${score.metric} ${measuredOn(job)}`}</p>}
      {job.state === "running" && (
        <>
          <progress aria-label={`Progress of ${job.name}`} value={fraction} />
          <p className="hint">
            {formatPercent(fraction)}
            {eta_seconds ? `, ${formatDuration(eta_seconds)} left` : ""}
          </p>
        </>
      )}
      {reason && (
        <p className="hint clamped" title={reason}>
          <Message text={reason} />
        </p>
      )}
    </div>
  );
}

const measuredOn = ({ validation }: Job) => (validation ? `on ${validation.description}` : "");

function ScoreCell({ job }: { job: Job }) {
  const score = headlineScore(job);
  return (
    score && (
      <>
        <b>{score.value}</b>
        <p className="hint wrapped">{`${score.metric} ${measuredOn(job)}`}</p>
      </>
    )
  );
}
