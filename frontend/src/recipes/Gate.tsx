/** The gate has a section of its own, because it decides whether the job's version is ever served. */

import { use } from "react";
import { Notes } from "../ui/Controls";
import { focus, type Binding } from "./binding";
import { AnyField, Fold, Members } from "./Fields";
import { FormContext, useMistakes } from "./form";

const MAIN_FIELDS = { better_on: "Must be better on", keeps: "Must hold its score on" };
const MAIN_PATHS = Object.keys(MAIN_FIELDS).map((key) => `gate.${key}`);

export function Gate({ binding, startsOpen }: { binding: Binding; startsOpen: boolean }) {
  const { mistakes } = use(FormContext);
  const faulty = mistakes.map(({ field }) => `${field}.`).filter((field) => field.startsWith("gate."));
  const isFurther = (field: string) => field !== "gate." && !MAIN_PATHS.some((path) => field.startsWith(`${path}.`));
  const isOn = binding.value != null;
  // It needs no switch: giving any of its fields turns it on, and emptying them all turns it off.
  const gate = { ...binding, shape: { ...binding.shape, nullable: false } };
  const summary = (
    <>
      Gate
      {isOn && <span className="badge info">On</span>}
      <span className="hint">Serve the new version only if it passes a test.</span>
    </>
  );
  return (
    <Fold summary={summary} faulty={faulty.length > 0} startsOpen={startsOpen || isOn}>
      <p className="muted">
        Without a gate, a model&rsquo;s first version is served at once, and a later one when you promote it. With a
        gate, the new version is held against the served one, or under a new name against its base, on sentences that
        neither has seen. It is served only if it passes.
      </p>
      <Notes errors={useMistakes("gate")} />
      <div className="fields">
        {Object.entries(MAIN_FIELDS).map(([key, label]) => (
          <AnyField key={key} binding={focus(gate, key)!} label={label} />
        ))}
      </div>
      <FormContext value={{ mistakes, elsewhere: MAIN_PATHS }}>
        <Fold summary="More settings of the gate" faulty={faulty.some(isFurther)}>
          <Members binding={gate} />
        </Fold>
      </FormContext>
    </Fold>
  );
}
