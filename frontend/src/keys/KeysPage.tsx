import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { keysQuery, modelsQuery } from "../api/queries";
import { sessionQuery } from "../api/session";
import type { Key, Scope } from "../api/types";
import { Confirm } from "../ui/Confirm";
import { CopyButton, Field, Options, Toggle } from "../ui/Controls";
import { Badge } from "../ui/Figures";
import { date, title } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Failure, Loaded, Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { EditLimits, Usage } from "./Limits";

const OPERATOR = "admin"; // the id of the key that the server's settings give

const SCOPES: Record<Scope, string> = {
  translate: "Translate, and nothing else.",
  read: "See corpora, jobs and models, and export models.",
  train: "Read, upload, run jobs, promote and delete.",
  admin: "Everything, keys included.",
};

export function KeysPage() {
  const scopes = (key: Key) => (
    <div className="row">
      {key.scopes.map((scope) => (
        <Badge key={scope}>{title(scope)}</Badge>
      ))}
      {key.models.length > 0 && <span className="hint">only {key.models.join(", ")}</span>}
    </div>
  );
  return (
    <Page title="Keys" about="Give each person and each program a key of its own, with the least that it needs.">
      <NewKey />
      <Card flush>
        <Loaded query={useQuery(keysQuery)}>
          {(keys) => (
            <div className="stacks-on-phone">
              <Table
                label="Keys"
                rows={keys}
                rowKey={(key) => key.id}
                columns={[
                  { head: "Name", as: ["text"], cell: (key) => <bdi className="name">{key.name}</bdi> },
                  { head: "Scopes", cell: scopes },
                  { head: "Characters this month", as: ["number"], cell: (key) => <Usage of={key} /> },
                  {
                    head: "Made",
                    as: ["minor", "tight"],
                    cell: (key) => <span className="muted">{date(key.created_at)}</span>,
                  },
                  { head: "Actions", as: ["bare", "number"], cell: (key) => <Actions of={key} /> },
                ]}
              />
            </div>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function NewKey() {
  const [name, setName] = useState("");
  const [scopes, setScopes] = useState<Scope[]>(["translate"]);
  const [models, setModels] = useState<string[]>([]);
  const isAdmin = scopes.includes("admin"); // who has every model
  const making = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/keys", { body: { name, scopes, models: isAdmin ? [] : models } })),
    onSuccess: () => (setName(""), refresh("keys")),
    gcTime: 0, // the answer holds the key
  });
  return (
    <Card title="New key">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          making.mutate();
        }}
      >
        <div className="halves">
          <div className="fields">
            <Field label="Name" hint="Who or what will use it.">
              {(control) => (
                <input {...control} required dir="auto" value={name} onChange={(e) => setName(e.target.value)} />
              )}
            </Field>
            {!isAdmin && <OwnModels value={models} onChange={setModels} />}
          </div>
          <fieldset className="scopes">
            <legend>Scopes</legend>
            {(Object.keys(SCOPES) as Scope[]).map((scope) => (
              <Toggle
                key={scope}
                checked={scopes.includes(scope)}
                onChange={(on) => setScopes(on ? [...scopes, scope] : scopes.filter((own) => own !== scope))}
              >
                <b>{title(scope)}</b>
                <span className="hint">{SCOPES[scope]}</span>
              </Toggle>
            ))}
          </fieldset>
        </div>
        <div className="row">
          <button className="primary" disabled={making.isPending || !scopes.length}>
            Create key
          </button>
        </div>
        <Failure error={making.error} />
        {making.data && (
          <Notice
            tone="good"
            title="Copy this key now. It cannot be shown again."
            action={<CopyButton text={making.data.key} />}
          >
            {`\`${making.data.key}\``}
          </Notice>
        )}
      </form>
    </Card>
  );
}

/** A choice for each model that the key has so far, and one for another. */
function OwnModels({ value: chosen, onChange }: { value: string[]; onChange: (models: string[]) => void }) {
  const served = useQuery(modelsQuery).data?.flatMap((model) => (model.served_version ? model.name : [])) ?? [];
  const hasRoom = chosen.length === 0 || chosen.length < served.length;
  return (hasRoom ? [...chosen, ""] : chosen).map((model, position) => {
    const offered = served.filter((name) => name === model || !chosen.includes(name));
    return (
      <Field
        key={position}
        label={position ? `Own model ${position + 1}` : "Own model"}
        hint={position ? undefined : "A key with models of its own can use and see no other."}
      >
        {(control) => (
          <Options
            {...control}
            none={chosen.length ? "None" : "None: it may use all"}
            options={offered.map((name) => ({ value: name, label: name }))}
            value={model}
            onChange={(name) => onChange(chosen.toSpliced(position, 1, ...(name ? [name] : [])))}
          />
        )}
      </Field>
    );
  });
}

function Actions({ of: key }: { of: Key }) {
  const { id, name, revoked_at } = key;
  const own = useQuery(sessionQuery).data?.key_id === id;
  if (revoked_at) return <Badge tone="bad">Revoked</Badge>;
  if (id === OPERATOR) return <span className="hint">Set on the server</span>;
  const revoke = () =>
    answer(api.DELETE("/api/v1/keys/{id}", { params: { path: { id } } })).then(() => refresh("keys"));
  return (
    <div className="row end">
      <EditLimits of={key} />
      <Confirm label="Revoke" question={`Revoke “${name}”?`} verb="Revoke for good" danger action={revoke}>
        Whatever uses this key stops working at once, and its unfinished documents and download links end.
        {own && " You are signed in with it, and will be signed out."}
      </Confirm>
    </div>
  );
}
