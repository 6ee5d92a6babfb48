import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { keysQuery, providerQuery } from "../api/queries";
import { useSession } from "../api/session";
import type { Key, Scope } from "../api/types";
import { useUsableModels } from "../models/usableModels";
import { ConfirmButton } from "../ui/Confirm";
import { CopyButton, Field, Toggle } from "../ui/Controls";
import { DropdownList } from "../ui/DropdownList";
import { Badge } from "../ui/Figures";
import { formatDate, toTitle } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { ErrorNotice, Loaded, Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { DefaultMemories, EditDefaultMemories } from "./DefaultMemories";
import { EditLimits, KeyUsage } from "./Limits";

const OPERATOR_KEY_ID = "admin"; // the id of the key that the server's settings give

const SCOPE_HINTS: Record<Scope, string> = {
  translate: "Translate and suggest corrections, and nothing else.",
  read: "See corpora, memories, jobs and models, and export them.",
  train: "Read, upload, write to memories, run jobs, promote and delete.",
  admin: "Everything, keys included.",
  monitor: "Read the metrics of the whole installation.",
};

const hasExpired = ({ expires_at }: Key) => expires_at !== null && Date.parse(expires_at) <= Date.now();

/** Returns the last second of a day such as `2030-01-31`, in the user's time zone. */
const endOfDay = (day: string) => new Date(`${day}T23:59:59`).toISOString();

/** The list of API keys, below the form that creates one. */
export function KeysPage() {
  const hasPeople = useQuery(providerQuery).data?.enabled;
  const holders = hasPeople ? "each program" : "each person and each program";
  const nameCell = (key: Key) => (
    <>
      <bdi className="name">{key.name}</bdi>
      {key.expires_at && !key.revoked_at && (
        <p className="hint">
          {hasExpired(key) ? "It worked" : "It works"} until {formatDate(key.expires_at)}
        </p>
      )}
    </>
  );
  const scopesCell = (key: Key) => (
    <div className="row">
      {key.scopes.map((scope) => (
        <Badge key={scope}>{toTitle(scope)}</Badge>
      ))}
      {key.models.length > 0 && <span className="hint">only {key.models.join(", ")}</span>}
      {key.memories.length > 0 && <span className="hint">with {key.memories.join(", ")}</span>}
    </div>
  );
  return (
    <Page title="Keys" about={`Give ${holders} a key of its own, with the least that it needs.`}>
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
                  { head: "Name", classes: ["text"], cell: nameCell },
                  { head: "Scopes", cell: scopesCell },
                  { head: "Characters this month", classes: ["number"], cell: (key) => <KeyUsage apiKey={key} /> },
                  {
                    head: "Made",
                    classes: ["minor", "tight"],
                    cell: (key) => <span className="muted">{formatDate(key.created_at)}</span>,
                  },
                  { head: "Actions", classes: ["bare", "number"], cell: (key) => <KeyActions apiKey={key} /> },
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
  const [memories, setMemories] = useState<string[]>([]);
  const [lastDay, setLastDay] = useState("");
  const isOperator = useSession().is_operator;
  const offeredScopes = (Object.keys(SCOPE_HINTS) as Scope[]).filter((scope) => scope !== "monitor" || isOperator);
  const isAdmin = scopes.includes("admin"); // an admin may use every model
  const createMutation = useMutation({
    mutationFn() {
      const expires_at = lastDay ? endOfDay(lastDay) : undefined;
      const body = { name, scopes, models: isAdmin ? [] : models, memories, expires_at };
      return unwrap(api.POST("/api/v1/keys", { body }));
    },
    onSuccess() {
      setName("");
      setLastDay("");
      return refresh("keys");
    },
    gcTime: 0, // the answer holds the key
  });
  return (
    <Card title="New key">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          createMutation.mutate();
        }}
      >
        <div className="halves">
          <div className="fields">
            <Field label="Name" hint="Who or what will use it.">
              {(control) => (
                <input
                  {...control}
                  required
                  dir="auto"
                  value={name}
                  onChange={(event) => setName(event.target.value)}
                />
              )}
            </Field>
            <Field label="Expires" hint="Optional. It works until the end of this day.">
              {(control) => (
                <input
                  {...control}
                  type="date"
                  max="8999-12-31"
                  value={lastDay}
                  onChange={(event) => setLastDay(event.target.value)}
                />
              )}
            </Field>
            {!isAdmin && <AllowedModels value={models} onChange={setModels} />}
            <DefaultMemories value={memories} onChange={setMemories} />
          </div>
          <fieldset className="scopes">
            <legend>Scopes</legend>
            {offeredScopes.map((scope) => (
              <Toggle
                key={scope}
                checked={scopes.includes(scope)}
                onChange={(on) => setScopes(on ? [...scopes, scope] : scopes.filter((granted) => granted !== scope))}
              >
                <b>{toTitle(scope)}</b>
                <span className="hint">{SCOPE_HINTS[scope]}</span>
              </Toggle>
            ))}
          </fieldset>
        </div>
        <div className="row">
          <button className="primary" disabled={createMutation.isPending || !scopes.length}>
            Create key
          </button>
        </div>
        <ErrorNotice error={createMutation.error} />
        {createMutation.data && (
          <Notice
            tone="good"
            title="Copy this key now. It cannot be shown again."
            action={<CopyButton text={createMutation.data.key} />}
          >
            {`\`${createMutation.data.key}\``}
          </Notice>
        )}
      </form>
    </Card>
  );
}

/** The dropdowns that restrict a new key to some models. */
function AllowedModels(choice: { value: string[]; onChange: (models: string[]) => void }) {
  const { own = [], borrowed = [] } = useUsableModels().data ?? {};
  const served = [...own, ...borrowed].filter((model) => model.served_version);
  return (
    <DropdownList
      {...choice}
      label="Own model"
      hint="A key with models of its own can use and see no other."
      none="None: it may use all"
      options={served.map(({ name }) => ({ value: name, label: name }))}
    />
  );
}

function KeyActions({ apiKey: key }: { apiKey: Key }) {
  const { id, name, revoked_at } = key;
  const isSignedInKey = useSession().key_id === id;
  if (revoked_at) return <Badge tone="bad">Revoked</Badge>;
  if (hasExpired(key)) return <Badge tone="warn">Expired</Badge>;
  if (id === OPERATOR_KEY_ID) {
    return (
      <div className="row end">
        <span className="hint">Set on the server</span>
        <EditDefaultMemories apiKey={key} />
      </div>
    );
  }
  const revoke = () =>
    unwrap(api.DELETE("/api/v1/keys/{id}", { params: { path: { id } } })).then(() => refresh("keys"));
  return (
    <div className="row end">
      <EditDefaultMemories apiKey={key} />
      <EditLimits apiKey={key} />
      <ConfirmButton
        label="Revoke"
        question={`Revoke “${name}”?`}
        confirmLabel="Revoke for good"
        danger
        action={revoke}
      >
        Whatever uses this key stops working at once, and its unfinished documents and download links end.
        {isSignedInKey && " You are signed in with it, and will be signed out."}
      </ConfirmButton>
    </div>
  );
}
