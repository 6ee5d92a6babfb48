import { useAllows } from "../api/session";
import type { Job, Version } from "../api/types";
import { MakeDefault, Promotion } from "../models/serving";
import { Notice } from "../ui/States";

/** Whether clients get the job's version, with the next step that makes it so. */
export function Serving({ job, version }: { job: Job; version: Version | undefined }) {
  const mayTrain = useAllows("train");
  const status = job.version;
  if (!status?.checkpoint) return null;

  const sentences = [
    status.served ? `It answers requests for ${job.name}.` : `It answers only to ${job.name}:${status.version}.`,
    status.awaits_gate && !status.served && "It will be served if it passes its gate.",
    status.default !== null && `It is ${status.default ? "" : "not "}the default for its languages.`,
  ];
  const steps = {
    promote: version && <Promotion name={job.name} version={version} />,
    default: <MakeDefault name={job.name} />,
  };
  const [next] = status.steps;
  return (
    <Notice
      tone="info"
      title={`Version ${status.version} is ${status.served ? "" : "not "}served`}
      action={mayTrain && next && steps[next]}
    >
      {sentences.filter(Boolean).join(" ")}
    </Notice>
  );
}
