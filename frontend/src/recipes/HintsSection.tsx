import { Collapsible, FieldNotes, RadioGroup, Toggle } from "../ui/Controls";
import { toTitle } from "../ui/format";
import { controlId, useErrorsAt, type Binding } from "./binding";

const HINTS = {
  matches: "The translation of a memory's best match.",
  terms: "A glossary's terms, which it learns to inflect.",
  context: "The sentence before.",
};

/** The section for `hints`. Leaving them out takes those of the base model, which an empty list does not. */
export function HintsSection({ binding: { path, value, set } }: { binding: Binding }) {
  const errors = useErrorsAt(path);
  const chosen = Array.isArray(value) ? value : undefined;
  const isOn = Boolean(chosen?.length);
  const summary = (
    <>
      Hints
      {isOn && <span className="badge info">On</span>}
      <span className="hint">Teach the model to read matches, terms or context beside a sentence.</span>
    </>
  );
  return (
    <Collapsible summary={summary} hasErrors={errors.length > 0} startsOpen={isOn}>
      <p className="muted">
        Memories and glossaries steer any model without hints. Automatic hints are those of the base model, or else
        none.
      </p>
      <div className="row" id={controlId(path)} tabIndex={-1}>
        <RadioGroup
          label="Hints"
          options={["automatic", "chosen"]}
          value={chosen ? "chosen" : "automatic"}
          onChange={(mode) => set(mode === "chosen" ? [] : undefined)}
        />
      </div>
      {chosen && (
        <div className="scopes">
          {Object.entries(HINTS).map(([hint, description]) => (
            <Toggle
              key={hint}
              checked={chosen.includes(hint)}
              onChange={(on) => set(on ? [...chosen, hint] : chosen.filter((other) => other !== hint))}
            >
              <b>{toTitle(hint)}</b>
              <span className="hint">{description}</span>
            </Toggle>
          ))}
        </div>
      )}
      <FieldNotes errors={errors} />
    </Collapsible>
  );
}
