import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { sparklinesQuery } from "../api/queries";
import type { Job } from "../api/types";
import { jobColour } from "../charts/colours";
import { curveTitle } from "../charts/curveNames";
import { Sparkline } from "../charts/Sparkline";
import { State } from "../ui/Figures";
import { count, date, duration, percent, title } from "../ui/format";
import { Table } from "../ui/Table";
import { Prose } from "../ui/Text";
import { headline, stateOf, subjectOf, trialNumber } from "./facts";

const SPARKLINES = ["train/loss", "train/reward"];

interface JobTableProps {
  jobs: Job[];
  selection?: { ids: string[]; onChange: (ids: string[]) => void };
}

export function JobTable({ jobs, selection }: JobTableProps) {
  const begun = jobs.filter((job) => job.attempt > 0).map((job) => job.id);
  const curves = useQuery(sparklinesQuery(begun, SPARKLINES)).data;

  function tick(job: Job) {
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
    const [found] = Object.entries(curves?.[job.id] ?? {});
    return found && <Sparkline name={curveTitle(found[0])} points={found[1]} colour={jobColour(job.id)} />;
  }
  return (
    <Table
      label="Jobs"
      rows={jobs}
      rowKey={(job) => job.id}
      columns={[
        selection !== undefined && { head: "Select", as: ["bare", "tight"], cell: tick },
        { head: "Job", cell: (job) => <Name job={job} /> },
        { head: "State", cell: (job) => <Standing job={job} /> },
        { head: "Score", as: ["number", "minor"], cell: (job) => <Headline job={job} /> },
        { head: "Curve", as: ["minor", "tight"], cell: sparkline },
        {
          head: "Submitted",
          as: ["minor", "tight"],
          cell: (job) => <span className="muted">{date(job.created_at)}</span>,
        },
      ]}
    />
  );
}

function Name({ job }: { job: Job }) {
  return (
    <>
      <Link className="name" to={`/jobs/${job.id}`}>
        {job.name}
        {trialNumber(job) && ` trial ${trialNumber(job)}`}
      </Link>
      <p className="hint clamped">
        {title(job.kind)} {subjectOf(job)}
      </p>
    </>
  );
}

function Standing({ job }: { job: Job }) {
  const { fraction, eta_seconds } = job.progress;
  const score = headline(job);
  const why = job.waiting ? `No. ${count(job.waiting.position)} in line. ${job.waiting.reason}` : job.error;
  return (
    <div className="standing">
      <State state={stateOf(job)} />
      {score && <p className="hint on-phone">{`${score.value} ${score.metric} ${measuredOn(job)}`}</p>}
      {job.state === "running" && (
        <>
          <progress aria-label={`Progress of ${job.name}`} value={fraction} />
          <p className="hint">
            {percent(fraction)}
            {eta_seconds ? `, ${duration(eta_seconds)} left` : ""}
          </p>
        </>
      )}
      {why && (
        <p className="hint clamped" title={why}>
          <Prose text={why} />
        </p>
      )}
    </div>
  );
}

const measuredOn = ({ validation }: Job) => (validation ? `on ${validation.description}` : "");

function Headline({ job }: { job: Job }) {
  const found = headline(job);
  return (
    found && (
      <>
        <b>{found.value}</b>
        <p className="hint wrapped">{`${found.metric} ${measuredOn(job)}`}</p>
      </>
    )
  );
}
