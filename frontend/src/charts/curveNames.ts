import { title, words } from "../ui/format";
import { AXIS_CURVES } from "./series";

const FIRST = [
  "valid/bleu",
  "valid/sequence_accuracy",
  "valid/bits_per_dim",
  "base_domain/bleu",
  "train/loss",
  "train/reward",
  "valid/loss",
  "valid/chrf",
  "train/learning_rate",
];
// Exact, not noisy.
export const UNSMOOTHED = new Set([
  "train/learning_rate",
  "train/skipped_updates",
  "train/online_distillation_on",
  "train/kl_weight",
]);
const LAST = ["train/nll", "train/skipped_updates"];
const ALSO_VALIDATED = new Set(["loss", "nll"]);
const DIAGNOSTICS: Record<string, string> = {
  kl: "Validation KL",
  reconstruction: "Validation reconstruction",
  length: "Validation length loss",
  likelihood: "Validation likelihood",
  dequantization: "Validation dequantization",
  support: "Output support",
  greedy_support: "Output support in greedy search",
  empty_possible: "Share with a possible empty output",
  empty_probability: "Probability of the empty output",
  empty_better: "Share with the empty output ahead",
};

/** Those that get a chart, the most telling first. The mean of the best checkpoints is one score, not a curve. */
export function charted(names: string[]): string[] {
  const rank = (name: string) => (FIRST.includes(name) ? FIRST.indexOf(name) - FIRST.length : LAST.indexOf(name) + 1);
  return [...new Set(names)]
    .filter((name) => ![...Object.values(AXIS_CURVES), "train/images"].includes(name) && !name.startsWith("average/"))
    .sort((one, other) => rank(one) - rank(other) || one.localeCompare(other));
}

export function curveTitle(name: string): string {
  const [group, own = ""] = name.split(/\/(.*)/);
  if (group === "valid") return `Validation ${words(own)}`;
  if (group === "base_domain") return `${title(own)} on the base's validation data`;
  if (group === "diagnostics")
    return DIAGNOSTICS[own] ?? title(own.replace("attention_support_", "attention_support_on_"));
  if (group === "train") return ALSO_VALIDATED.has(own) ? `Training ${words(own)}` : title(own);
  return title(name.replace("/", " "));
}
