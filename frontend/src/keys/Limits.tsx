import { useState } from "react";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import type { Key } from "../api/types";
import { Confirm } from "../ui/Confirm";
import { Field } from "../ui/Controls";
import { count } from "../ui/format";
import { wholeNumber } from "./wholeNumber";

const LIMITS = { requests_per_minute: "Requests a minute", characters_per_month: "Characters a month" };
type Limit = keyof typeof LIMITS;

export function Usage({ of: key }: { of: Key }) {
  return (
    <>
      {count(key.characters)}
      {key.characters_per_month !== null && ` of ${count(key.characters_per_month)}`}
      <span className="on-phone"> characters this month</span>
      {key.requests_per_minute !== null && <p className="hint">{count(key.requests_per_minute)} requests a minute</p>}
    </>
  );
}

/** Sends only the limits that were edited since the dialog opened, so that any other stays as the service has it. */
export function EditLimits({ of: key }: { of: Key }) {
  const [edits, setEdits] = useState<Partial<Record<Limit, string>>>({});

  async function save() {
    const body = Object.fromEntries(Object.entries(edits).map(([name, text]) => [name, limitIn(name as Limit, text)]));
    await answer(api.PATCH("/api/v1/keys/{id}", { params: { path: { id: key.id } }, body }));
    await refresh("keys");
  }

  const fields = (Object.keys(LIMITS) as Limit[]).map((name) => {
    const stored = key[name];
    const text = edits[name] ?? (stored === null ? "" : count(stored));
    const value = wholeNumber(text);
    const reading = value !== undefined && count(value) !== text ? `Read as ${count(value)}.` : undefined;
    return (
      <Field key={name} label={LIMITS[name]} hint={reading}>
        {(control) => (
          // Not of the type "number", for which a browser drops what it cannot read, and gives 1 for 1.000.000.
          <input
            {...control}
            inputMode="numeric"
            autoComplete="off"
            placeholder="No limit"
            value={text}
            onChange={({ target }) => setEdits({ ...edits, [name]: target.value })}
          />
        )}
      </Field>
    );
  });
  return (
    <Confirm
      label="Limits"
      question={`Limit “${key.name}”`}
      verb="Save"
      action={save}
      fields={fields}
      onClose={() => setEdits({})}
    >
      Requests beyond a limit are refused, and told when to try again. Months are in UTC.
    </Confirm>
  );
}

/** Null lifts the limit, and only an empty field means that. */
function limitIn(name: Limit, text: string): number | null {
  if (!text.trim()) return null;
  const value = wholeNumber(text);
  if (value !== undefined) return value;
  throw new Error(`${LIMITS[name]}: give a whole number such as 1,000,000, or nothing for no limit; got “${text}”.`);
}
