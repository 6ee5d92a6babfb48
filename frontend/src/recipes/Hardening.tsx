import { Notice } from "../ui/States";
import { focusOn, type Binding } from "./binding";

const PERTURBATIONS: Record<string, string> = {
  noise: "noise, such as typos",
  random: "words replaced at random",
  gradient: "the replacements of words that hurt it most",
  trained: "the changes that the chosen attack's agent makes",
};

/** Says what a tuning with `harden` does, in the terms of the recipe as it stands. */
export function HardeningNotice({ root }: { root: Binding }) {
  function textAt(path: string) {
    const value = focusOn(root, path)?.value;
    return typeof value === "string" && value ? value : undefined;
  }
  const base = textAt("base") ?? "the base model";
  const method = textAt("harden.method.kind") ?? "noise";
  const perturbation = Object.hasOwn(PERTURBATIONS, method) ? PERTURBATIONS[method] : method;
  const testName = textAt("harden.test");
  const test = testName ? `the corpus “${testName}”` : "the validation corpus";
  const lines = [
    `It tunes ${base} on sources with ${perturbation}, and on their usual translations, so that such input hurts it less. The result is a new version; ${base} itself does not change.`,
    `It then attacks the base, the result and any controls on ${test}, and reports how much was won back and what that cost on clean text.`,
    `Choose another corpus for training, of clean pairs, such as the one that ${base} has learned from.`,
  ];
  return (
    <Notice tone="info" title="This job hardens a model">
      {lines.join("\n\n")}
    </Notice>
  );
}
