import type { Gate } from "../api/results";
import { reasonOf } from "../jobs/facts";
import { Notice } from "../ui/States";

const EARLIER = "This verdict is from an earlier release, which also judged on sentences that a model had seen.";

/** An earlier release promoted without a check, and on sentences that the model had trained on. Neither is a pass. */
function outcomeOf({ promoted, checks }: Gate): { tone: "good" | "warn"; title: string } {
  if (!promoted) {
    const failed = checks.some((check) => !check.passed);
    return { tone: "warn", title: failed ? "Held back by its gate" : "Its gate could not judge it" };
  }
  if (!checks.length) return { tone: "warn", title: "Served without any check" };
  return checks.every((check) => check.left_out)
    ? { tone: "good", title: "Passed its gate" }
    : { tone: "warn", title: "Promoted by its gate" };
}

export function GateVerdict({ gate }: { gate: Gate }) {
  const { checks, against } = gate;
  const warnings = new Set(checks.flatMap((check) => check.warnings.map((warning) => `${check.corpus}: ${warning}`)));
  const sentences = [
    reasonOf(gate),
    checks.length > 0 && against && `It was held against ${against}.`,
    checks.some((check) => !check.left_out) && EARLIER,
    ...warnings,
  ];
  return <Notice {...outcomeOf(gate)}>{sentences.filter(Boolean).join(" ")}</Notice>;
}
