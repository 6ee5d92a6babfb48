/** How a version comes to answer requests: its gate, its promotion, and becoming the default of its languages. */

import { Rocket } from "lucide-react";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { useAllows } from "../api/session";
import type { GateVerdict, Job, Version } from "../api/types";
import { isRaw, RAW_SCORES } from "../jobs/job";
import { ConfirmButton } from "../ui/Confirm";
import { joinSentences } from "../ui/format";
import { Notice } from "../ui/States";
import { isBorrowed, splitLender } from "./model";

/** Refetches the models, and also the jobs, because a job says whether its version is served. */
const refreshModelsAndJobs = () => Promise.all([refresh("models"), refresh("jobs")]);

/** A button that makes a version the one that answers under its model's name. */
export function PromoteButton({
  name,
  version: { version, sealed, awaits_gate, gate },
}: {
  name: string;
  version: Version;
}) {
  const heldBack = gate?.promoted === false;
  const promote = () =>
    unwrap(api.POST("/api/v1/models/{name}/promote", { params: { path: { name } }, body: { version } })).then(
      refreshModelsAndJobs,
    );
  const label = (
    <>
      <Rocket />
      Promote
    </>
  );
  return (
    <ConfirmButton
      label={label}
      question={`Serve version ${version} of ${name}?`}
      confirmLabel="Promote now"
      action={promote}
    >
      Every client of {name} gets it from its next request. You can roll back to any version that was served before.
      {!sealed && " Its job has not finished, so a better checkpoint of that job would replace it."}
      {(awaits_gate || heldBack) && " It has not passed its gate."}
    </ConfirmButton>
  );
}

/** A button that makes a model answer the requests that give only its languages. */
export function MakeDefaultButton({ name }: { name: string }) {
  async function choose() {
    if (isBorrowed(name))
      await unwrap(
        api.POST("/api/v1/borrowed-models/{lender}/{name}/default", { params: { path: splitLender(name) } }),
      );
    else await unwrap(api.POST("/api/v1/models/{name}/default", { params: { path: { name } } }));
    await refreshModelsAndJobs();
  }
  return (
    <ConfirmButton
      label="Make default"
      question={`Make ${name} the default?`}
      confirmLabel="Make it the default"
      action={choose}
    >
      It will answer requests that give only its languages, as those of LibreTranslate's and DeepL's clients do.
    </ConfirmButton>
  );
}

/** Says whether clients get the job's version, with a button for the next step that makes it so. */
export function ServingNotice({ job, version }: { job: Job; version: Version | undefined }) {
  const mayTrain = useAllows("train");
  const status = job.version;
  if (!status?.checkpoint) return null;

  const sentences = [
    status.served ? `It answers requests for ${job.name}.` : `It answers only to ${job.name}:${status.version}.`,
    status.awaits_gate && !status.served && "It will be served if it passes its gate.",
    status.default !== null && `It is ${status.default ? "" : "not "}the default for its languages.`,
  ];
  const stepButtons = {
    promote: version && <PromoteButton name={job.name} version={version} />,
    default: <MakeDefaultButton name={job.name} />,
  };
  const [nextStep] = status.steps;
  return (
    <Notice
      tone="info"
      title={`Version ${status.version} is ${status.served ? "" : "not "}served`}
      action={mayTrain && nextStep && stepButtons[nextStep]}
    >
      {joinSentences(...sentences)}
    </Notice>
  );
}

const FROM_EARLIER_RELEASE =
  "This verdict is from an earlier release, which also judged on sentences that a model had seen.";

/**
 * Returns the heading and the tone for a gate's decision. Release 0.1 also promoted without a check, and on sentences
 * that the model had trained on. Neither counts as a pass.
 */
function outcomeOf({ promoted, checks }: GateVerdict): { tone: "good" | "warn"; title: string } {
  if (!promoted) {
    const failed = checks.some((check) => !check.passed);
    return { tone: "warn", title: failed ? "Held back by its gate" : "Its gate could not judge it" };
  }
  if (!checks.length) return { tone: "warn", title: "Served without any check" };
  return checks.every((check) => check.left_out)
    ? { tone: "good", title: "Passed its gate" }
    : { tone: "warn", title: "Promoted by its gate" };
}

/** Says what a gate has decided, and why. */
export function GateNotice({ gate }: { gate: GateVerdict }) {
  const { checks, against } = gate;
  const warnings = new Set(checks.flatMap((check) => check.warnings.map((warning) => `${check.corpus}: ${warning}`)));
  const [memory] = checks.flatMap((check) => ("memory" in check && check.memory ? check.memory : []));
  const sentences = [
    gate.reason,
    against && isRaw(gate) && RAW_SCORES,
    checks.length > 0 && against && `It was compared with ${against}.`,
    memory && `Both translated with the memory ${memory.name}, without the entries that are test sentences.`,
    checks.some((check) => !check.left_out) && FROM_EARLIER_RELEASE,
    ...warnings,
  ];
  return <Notice {...outcomeOf(gate)}>{joinSentences(...sentences)}</Notice>;
}
