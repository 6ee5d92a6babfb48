import { keepPreviousData, useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { Download, FileText } from "lucide-react";
import { useState } from "react";
import { refresh } from "../api/cache";
import { address, answer, api } from "../api/client";
import { keysQuery } from "../api/queries";
import { sessionQuery, useAllows } from "../api/session";
import type { DocumentTask } from "../api/types";
import { languagesOf } from "../models/facts";
import { GlossaryChoice, ModelChoice, useModels, useScope } from "../translate/ModelChoice";
import { TranslateTabs } from "../translate/TranslateTabs";
import { Confirm } from "../ui/Confirm";
import { Field, Options, Segments } from "../ui/Controls";
import { DropZone } from "../ui/DropZone";
import { State } from "../ui/Figures";
import { counted, date, words } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Failure, Loaded, Notice } from "../ui/States";
import { Pager } from "../ui/Table";
import { useChoice, usePage, useView } from "../ui/view";

const MAX_BYTES = 5_000_000;

const SPLITS: { value: DocumentTask["split"]; label: string }[] = [
  { value: "auto", label: "Join wrapped lines" },
  { value: "lines_and_sentences", label: "Keep every line apart" },
  { value: "sentences", label: "Join all lines of a paragraph" },
  { value: "none", label: "Cut only what is too long" },
];

const SENDERS = ["this_key", "all_keys"] as const;

const isUnderWay = ({ state }: DocumentTask) => state === "queued" || state === "translating";

export function DocumentsPage() {
  const [params, change] = useView();
  const first = useModels()?.[0]?.value ?? "";
  const [model, glossary] = [params.get("model") ?? first, params.get("glossary") ?? ""];
  const split = SPLITS.find(({ value }) => value === params.get("split"))?.value ?? "auto";
  const scope = useScope(model);

  async function send(file: File) {
    // A server that refuses a body halfway looks to a browser as if it had gone.
    if (file.size > MAX_BYTES) throw new Error(`${file.name} is larger than 5 MB. Split it.`);
    const query = { name: file.name, model, glossary: glossary || undefined, split, ...scope.languages };
    const headers = { "Content-Type": "application/octet-stream" };
    await answer(api.POST("/api/v1/documents", { params: { query }, body: "", bodySerializer: () => file, headers }));
  }
  const sending = useMutation({
    async mutationFn(files: File[]) {
      const faults: string[] = [];
      for (const file of files) await send(file).catch((error: Error) => faults.push(error.message));
      await refresh("documents");
      if (faults.length) throw new Error(faults.join("\n"));
    },
  });
  return (
    <Page title="Translate">
      <TranslateTabs />
      <Card>
        <fieldset className="stack" disabled={sending.isPending || !model}>
          <div className="fields">
            <ModelChoice
              label="Model"
              none={model ? undefined : "There is no model yet"}
              value={model}
              onChange={(model) => change({ model })}
            />
            {scope.choice}
            <GlossaryChoice value={glossary} onChange={(glossary) => change({ glossary })} />
            <Field label="Line breaks">
              {(control) => (
                <Options {...control} options={SPLITS} value={split} onChange={(split) => change({ split })} />
              )}
            </Field>
          </div>
          <DropZone
            hint="Text, Markdown, HTML, XLIFF (also from Trados and memoQ) or PO, of up to 5 MB. Translations that a file has stay, and new ones are marked for review."
            onFiles={(files) => model && sending.mutate(files)}
          />
          <Failure error={sending.error} />
        </fieldset>
      </Card>
      <Sent />
    </Page>
  );
}

function Sent() {
  const paging = usePage(20);
  const isAdmin = useAllows("admin");
  const ownKey = useQuery(sessionQuery).data?.key_id;
  const keys = useQuery({ ...keysQuery, enabled: isAdmin }).data;
  const [senders, chooseSenders] = useChoice("senders", SENDERS, "page");
  const query = { key: senders === "this_key" ? ownKey : undefined, limit: paging.limit, offset: paging.offset };
  const documents = useQuery({
    queryKey: ["documents", query],
    queryFn: () => answer(api.GET("/api/v1/documents", { params: { query } })),
    // Not by events, which a key that may only translate does not get.
    refetchInterval: ({ state }) => (state.data?.items.some(isUnderWay) ? 1000 : false),
    placeholderData: keepPreviousData,
  });
  return (
    <Card
      title={isAdmin && senders === "all_keys" ? "All documents" : "Your documents"}
      actions={isAdmin && <Segments label="Sent by" options={SENDERS} value={senders} onChange={chooseSenders} />}
      about="Each is kept for seven days."
      flush
    >
      <Loaded query={documents}>
        {({ items, total }) =>
          total ? (
            <>
              <ul className="entries">
                {items.map((task) => (
                  <Entry key={task.id} task={task} sender={keys?.find(({ id }) => id === task.key_id)?.name} />
                ))}
              </ul>
              <Pager paging={paging} total={total} />
            </>
          ) : (
            <Empty icon={FileText} title="None yet" />
          )
        }
      </Loaded>
    </Card>
  );
}

function Entry({ task, sender }: { task: DocumentTask; sender?: string }) {
  const { id, name, state } = task;
  const remove = () =>
    answer(api.DELETE("/api/v1/documents/{id}", { params: { path: { id } } })).then(() => refresh("documents"));
  return (
    <li>
      <div className="row apart">
        <div>
          <div className="row">
            <bdi className="name clamped">{name}</bdi>
            <State state={state} />
          </div>
          <p className="hint">
            {task.model} · {languagesOf(task)} · {counted(task.characters, "character")} · {date(task.created_at)}
            {sender && (
              <>
                {" "}
                · sent by <bdi>{sender}</bdi>
              </>
            )}
          </p>
        </div>
        <div className="row">
          {state === "done" && (
            <a className="button primary" href={address("documents", id, "result")} download>
              <Download />
              Download
            </a>
          )}
          <Confirm label="Delete" question={`Delete ${name}?`} verb="Delete for good" danger action={remove}>
            Its translation goes too.
          </Confirm>
        </div>
      </div>
      {state === "translating" && <progress aria-label={`Progress of ${name}`} value={task.fraction} />}
      {task.error && <Notice tone="bad">{task.error}</Notice>}
      {task.warnings.length > 0 && <Warnings task={task} />}
    </li>
  );
}

function Warnings({ task }: { task: DocumentTask }) {
  const [isOpen, setOpen] = useState(false);
  const counts = Object.entries(task.warning_counts);
  // A document that an earlier release translated has only the lines.
  const total = counts.reduce((sum, [, count]) => sum + count, 0) || task.warnings.length;
  const byCode = counts.map(([code, count]) => `${count.toLocaleString("en")} ${words(code)}`).join(", ");
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="hint">
        {counted(total, "place")} to check{byCode && `: ${byCode}`}
      </summary>
      {isOpen && counts.length > 0 && <WarningList id={task.id} />}
      {counts.length === 0 &&
        task.warnings.map((warning, n) => (
          <p key={n} className="hint">
            {warning}
          </p>
        ))}
    </details>
  );
}

function WarningList({ id }: { id: string }) {
  const warnings = useInfiniteQuery({
    queryKey: ["document warnings", id],
    queryFn: ({ pageParam: offset }) =>
      answer(api.GET("/api/v1/documents/{id}/warnings", { params: { path: { id }, query: { offset } } })),
    initialPageParam: 0,
    getNextPageParam: ({ items, total }, _, offset) => (offset + items.length < total ? offset + items.length : null),
  });
  return (
    <>
      {warnings.data?.pages
        .flatMap(({ items }) => items)
        .map(({ line, unit, message, subject }, n) => (
          <p key={n} className="hint">
            Line {line.toLocaleString("en")}
            {unit && unit !== subject && <bdi> ({unit})</bdi>}: {message}{" "}
            {!message.includes(subject) && <bdi>“{subject}”</bdi>}
          </p>
        ))}
      <Failure error={warnings.error} />
      {warnings.hasNextPage && (
        <button type="button" disabled={warnings.isFetching} onClick={() => void warnings.fetchNextPage()}>
          Show more
        </button>
      )}
    </>
  );
}
