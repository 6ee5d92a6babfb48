import { useState } from "react";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import type { Key } from "../api/types";
import { ConfirmButton } from "../ui/Confirm";
import { Field } from "../ui/Controls";
import { formatCount, parseWholeNumber } from "../ui/format";

const LIMIT_LABELS = { requests_per_minute: "Requests a minute", characters_per_month: "Characters a month" };
type Limit = keyof typeof LIMIT_LABELS;

/** The characters that a key has used this month, with its limits. */
export function KeyUsage({ apiKey: key }: { apiKey: Key }) {
  return (
    <>
      {formatCount(key.characters)}
      {key.characters_per_month !== null && ` of ${formatCount(key.characters_per_month)}`}
      <span className="on-phone"> characters this month</span>
      {key.requests_per_minute !== null && (
        <p className="hint">{formatCount(key.requests_per_minute)} requests a minute</p>
      )}
    </>
  );
}

/**
 * A button that opens the dialog for a key's limits. It sends only those that were edited, so that a change by another
 * admin is not overwritten.
 */
export function EditLimits({ apiKey: key }: { apiKey: Key }) {
  const [edits, setEdits] = useState<Partial<Record<Limit, string>>>({});

  async function save() {
    const body = Object.fromEntries(
      Object.entries(edits).map(([name, text]) => [name, parseLimit(name as Limit, text)]),
    );
    await unwrap(api.PATCH("/api/v1/keys/{id}", { params: { path: { id: key.id } }, body }));
    await refresh("keys");
  }

  const fields = (Object.keys(LIMIT_LABELS) as Limit[]).map((name) => {
    const stored = key[name];
    const text = edits[name] ?? (stored === null ? "" : formatCount(stored));
    const value = parseWholeNumber(text);
    const hint = value !== undefined && formatCount(value) !== text ? `Read as ${formatCount(value)}.` : undefined;
    return (
      <Field key={name} label={LIMIT_LABELS[name]} hint={hint}>
        {(control) => (
          // The type is not "number", for which a browser drops what it cannot read, and gives 1 for 1.000.000.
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
    <ConfirmButton
      label="Limits"
      question={`Limit “${key.name}”`}
      confirmLabel="Save"
      action={save}
      fields={fields}
      onClose={() => setEdits({})}
    >
      Requests beyond a limit are refused, and told when to try again. Months are in UTC.
    </ConfirmButton>
  );
}

/** Reads a limit that was typed. An empty field gives null, which lifts the limit. Throws if it is no whole number. */
function parseLimit(name: Limit, text: string): number | null {
  if (!text.trim()) return null;
  const value = parseWholeNumber(text);
  if (value !== undefined) return value;
  throw new Error(
    `${LIMIT_LABELS[name]}: give a whole number such as 1,000,000, or nothing for no limit; got “${text}”.`,
  );
}
