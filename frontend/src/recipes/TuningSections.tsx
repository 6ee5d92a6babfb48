/** The parts of the job form that explain a gate and a hardening, which decide what is served and what is learned. */

import { use } from "react";
import { Collapsible, FieldNotes } from "../ui/Controls";
import { Notice } from "../ui/States";
import { bindField, bindPath, FormContext, isWithin, useErrorsAt, type Binding } from "./binding";
import { AnyField, Members } from "./Fields";

const MAIN_LABELS = { better_on: "Must be better on", keeps: "Must hold its score on" };
const MAIN_PATHS = Object.keys(MAIN_LABELS).map((key) => `gate.${key}`);

interface GateSectionProps {
  binding: Binding;
  startsOpen: boolean;
  /** Whether the job has a gate even if the recipe gives none, as a tuning on a memory does. */
  isImplied: boolean;
}

/** The section for a job's gate, with its two main fields in view and the others folded away. */
export function GateSection({ binding, startsOpen, isImplied }: GateSectionProps) {
  const { errors } = use(FormContext);
  const pathsWithErrors = errors.map(({ field }) => field).filter((path) => isWithin(path, "gate"));
  const isFoldedAway = (path: string) => path !== "gate" && !MAIN_PATHS.some((main) => isWithin(path, main));
  const isOn = isImplied || binding.value != null;
  // It needs no switch: giving any of its fields turns it on, and emptying them all turns it off.
  const gate = { ...binding, type: { ...binding.type, nullable: false } };
  function bindMain(key: string): Binding {
    const field = bindField(gate, key)!;
    // Only a gate that is implied chooses a corpus by itself, so no other may offer that.
    const description = isImplied ? field.type.description : field.type.description?.replace(/ Automatic.*/, "");
    return { ...field, type: { ...field.type, description } };
  }
  const summary = (
    <>
      Gate
      {isOn && <span className="badge info">On</span>}
      <span className="hint">Serve the new version only if it passes a test.</span>
    </>
  );
  return (
    <Collapsible summary={summary} hasErrors={pathsWithErrors.length > 0} startsOpen={startsOpen || isOn}>
      <p className="muted">
        Without a gate, a model&rsquo;s first version is served at once, and a later one when you promote it. With a
        gate, the new version is compared with the served one, or under a new name with its base, on sentences that
        neither has seen. It is served only if it passes.
        {isImplied && " A tuning on a memory always has a gate, and holds out some of the entries for it."}
      </p>
      <FieldNotes errors={useErrorsAt("gate")} />
      <div className="fields">
        {Object.entries(MAIN_LABELS).map(([key, label]) => (
          <AnyField key={key} binding={bindMain(key)} label={label} />
        ))}
      </div>
      <FormContext value={{ errors, shownElsewhere: MAIN_PATHS }}>
        <Collapsible summary="More settings of the gate" hasErrors={pathsWithErrors.some(isFoldedAway)}>
          <Members binding={gate} />
        </Collapsible>
      </FormContext>
    </Collapsible>
  );
}

const PERTURBATIONS: Record<string, string> = {
  noise: "noise, such as typos",
  random: "words replaced at random",
  gradient: "the replacements of words that hurt it most",
  trained: "the changes that the chosen attack's agent makes",
};

/** Says what a tuning with `harden` does, in the terms of the recipe as it stands. */
export function HardeningNotice({ root }: { root: Binding }) {
  function textAt(path: string) {
    const value = bindPath(root, path)?.value;
    return typeof value === "string" && value ? value : undefined;
  }
  const base = textAt("base") ?? "the base model";
  const method = textAt("harden.method.kind") ?? "noise";
  const perturbation = Object.hasOwn(PERTURBATIONS, method) ? PERTURBATIONS[method] : method;
  const testName = textAt("harden.test");
  const test = testName ? `the corpus “${testName}”` : "the validation corpus";
  const paragraphs = [
    `It tunes ${base} on sources with ${perturbation}, and on their usual translations, so that such input hurts it less. The result is a new version; ${base} itself does not change.`,
    `It then attacks the base, the result and any controls on ${test}, and reports how much was won back and what that cost on clean text.`,
    `Choose another corpus for training, of clean pairs, such as the one that ${base} has learned from.`,
  ];
  return (
    <Notice tone="info" title="This job hardens a model">
      {paragraphs.join("\n\n")}
    </Notice>
  );
}
