import type { LeftOut } from "../api/results";
import { count } from "../ui/format";
import { Notice } from "../ui/States";

const CAUSES: Record<string, string> = {
  trained_on: "in the training data",
  near_duplicate: "near duplicates of the training data",
  validated_on: "used to choose the checkpoint",
  repeated: "repeated",
};

/** For a report that a gate or a hardening has asked for, which is of a part of its corpus. */
export function LeftOutNotice({ sentences, left_out = {} }: { sentences?: number; left_out?: LeftOut }) {
  const causes = Object.entries(left_out).map(([cause, number]) => `${count(number)} ${CAUSES[cause]}`);
  if (!causes.length || !sentences) return null;
  return (
    <Notice tone="info">{`The scores are of ${count(sentences)} unseen sentences. Left out: ${causes.join(", ")}.`}</Notice>
  );
}
