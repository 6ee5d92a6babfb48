import { useQuery } from "@tanstack/react-query";
import { Link, useParams } from "react-router";
import { jobQuery } from "../api/queries";
import type { Job } from "../api/types";
import { isActive, stateOf, subjectOf, trains, trialNumber } from "../jobs/facts";
import { Segments } from "../ui/Controls";
import { State } from "../ui/Figures";
import { count, date, title } from "../ui/format";
import { Page } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { useChoice } from "../ui/view";
import { Actions } from "./Actions";
import { Checkpoints } from "./Checkpoints";
import { Overview } from "./Overview";
import { Attempts, Files, Log, Recipe } from "./records";

const PANELS = {
  overview: Overview,
  checkpoints: Checkpoints,
  recipe: Recipe,
  log: Log,
  attempts: Attempts,
  files: Files,
};
type Tab = keyof typeof PANELS;

const JOBS = { to: "/jobs", label: "Jobs" };

function tabsOf(job: Job): Tab[] {
  if (job.kind === "sweep") return ["overview", "recipe"]; // its trials have the rest
  const saves = trains(job) || job.kind === "import" || job.progress.best_score !== null;
  return (Object.keys(PANELS) as Tab[]).filter((tab) => saves || tab !== "checkpoints");
}

export function JobPage() {
  const query = useQuery(jobQuery(useParams().id!));
  if (query.data) return <Details job={query.data} />;
  return (
    <Page title="Job" parent={JOBS}>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

function Details({ job }: { job: Job }) {
  const [tab, choose] = useChoice("tab", tabsOf(job));
  const Panel = PANELS[tab];
  const about = (
    <>
      {title(job.kind)} {subjectOf(job)} · {date(job.created_at)} · <code>{job.id}</code>
      {job.parent_id && (
        <>
          {" · "}
          <Link to={`/jobs/${job.parent_id}`}>Started by another job</Link>
        </>
      )}
    </>
  );
  const toLog = tab !== "log" && job.attempt > 0 && <button onClick={() => choose("log")}>See the log</button>;
  return (
    <Page
      title={trialNumber(job) ? `${job.name} trial ${trialNumber(job)}` : job.name}
      parent={JOBS}
      badge={<State state={stateOf(job)} />}
      about={about}
      actions={<Actions job={job} />}
    >
      {job.error && (
        <Notice
          tone={isActive(job) ? "warn" : "bad"}
          title={isActive(job) ? "An attempt failed" : "Why it failed"}
          action={toLog}
        >
          {job.error}
        </Notice>
      )}
      {job.waiting && (
        <Notice tone="info" title={`Number ${count(job.waiting.position)} in line`}>
          {job.waiting.reason}
        </Notice>
      )}
      <Segments look="tabs" label="Part of the job" options={tabsOf(job)} value={tab} onChange={choose} />
      <Panel job={job} />
    </Page>
  );
}
