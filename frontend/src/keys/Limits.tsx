import { useState } from "react";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import type { Key } from "../api/types";
import { Confirm } from "../ui/Confirm";
import { count } from "../ui/format";

const LIMITS = { requests_per_minute: "Requests a minute", characters_per_month: "Characters a month" };
type Limit = keyof typeof LIMITS;

export function Usage({ of: key }: { of: Key }) {
  return (
    <>
      {count(key.characters)}
      {key.characters_per_month !== null && ` of ${count(key.characters_per_month)}`}
      {key.requests_per_minute !== null && <p className="hint">{count(key.requests_per_minute)} requests a minute</p>}
    </>
  );
}

export function EditLimits({ of: key }: { of: Key }) {
  const [body, setBody] = useState<Partial<Record<Limit, number | null>>>({});
  const save = () =>
    answer(api.PATCH("/api/v1/keys/{id}", { params: { path: { id: key.id } }, body })).then(() => refresh("keys"));
  const fields = (Object.keys(LIMITS) as Limit[]).map((name) => (
    <label key={name} className="row apart">
      {LIMITS[name]}
      <input
        type="number"
        min={0}
        placeholder="No limit"
        value={(name in body ? body[name] : key[name]) ?? ""}
        onChange={({ target }) => setBody({ ...body, [name]: target.value === "" ? null : Number(target.value) })}
      />
    </label>
  ));
  return (
    <Confirm label="Limits" question={`Limit “${key.name}”`} verb="Save" action={save} fields={fields}>
      Requests beyond a limit are refused, and told when to try again. Months are in UTC.
    </Confirm>
  );
}
