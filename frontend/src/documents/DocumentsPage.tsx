import { keepPreviousData, useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { Download, FileText, ListChecks } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { refresh } from "../api/cache";
import { api, apiUrl, unwrap } from "../api/client";
import { keysQuery, peopleKeysQuery } from "../api/queries";
import type { operations } from "../api/schema";
import { useAllows, useSession } from "../api/session";
import type { DocumentTask } from "../api/types";
import { MemoryChoice } from "../memories/MemoryChoice";
import { describeLanguages } from "../models/model";
import { GlossaryChoice, ModelChoice, useModelOptions, useModelSignature } from "../translate/ModelChoice";
import { TranslateTabs } from "../translate/TranslateTabs";
import { ConfirmButton } from "../ui/Confirm";
import { Dropdown, DropZone, Field, RadioGroup } from "../ui/Controls";
import { StateBadge } from "../ui/Figures";
import { formatCount, formatCountOf, formatDate, toWords } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { EmptyState, ErrorNotice, Loaded, Notice } from "../ui/States";
import { Pager } from "../ui/Table";
import { usePaging, useUrlChoice, useUrlParams } from "../ui/urlState";

type DocumentOptions = Omit<operations["add_document"]["parameters"]["query"], "name">;

const MAX_BYTES = 5_000_000;

const SPLITS: { value: DocumentTask["split"]; label: string }[] = [
  { value: "auto", label: "Join wrapped lines" },
  { value: "lines_and_sentences", label: "Keep every line apart" },
  { value: "sentences", label: "Join all lines of a paragraph" },
  { value: "none", label: "Cut only what is too long" },
];

const SENDERS = ["this_key", "all_keys"] as const;
const SENDERS_FOR_PEOPLE = { this_key: "Me", all_keys: "Everyone" };

const isUnderWay = ({ state }: DocumentTask) => state === "queued" || state === "translating";

async function send(file: File, options: DocumentOptions) {
  // A server that refuses a body halfway looks to a browser as if it had gone.
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is larger than 5 MB. Split it.`);
  const query = { name: file.name, ...options };
  const headers = { "Content-Type": "application/octet-stream" };
  await unwrap(api.POST("/api/v1/documents", { params: { query }, body: "", bodySerializer: () => file, headers }));
}

/** Sends each file, even after one has been refused, and then throws the messages of all refusals. */
async function sendAll({ files, options }: { files: File[]; options: DocumentOptions }) {
  const messages: string[] = [];
  for (const file of files) await send(file, options).catch((error: Error) => messages.push(error.message));
  await refresh("documents");
  if (messages.length) throw new Error(messages.join("\n"));
}

/** The form that sends files for translation, and the list of those that were sent. */
export function DocumentsPage() {
  const [params, setParams] = useUrlParams();
  const models = useModelOptions();
  const model = params.get("model") ?? models?.[0]?.value ?? "";
  const glossary = params.get("glossary") ?? "";
  const memory = params.get("memory") ?? "";
  const split = SPLITS.find(({ value }) => value === params.get("split"))?.value ?? "auto";
  const signature = useModelSignature(model);

  // The options are an argument of the mutation: a closure would hold the old ones for a moment after they change.
  const options = {
    model,
    glossary: glossary || undefined,
    memory: memory || undefined,
    split,
    ...signature.languages,
  };
  const sendMutation = useMutation({ mutationFn: sendAll });
  return (
    <Page title="Translate">
      <TranslateTabs />
      <Card>
        <fieldset className="stack" disabled={sendMutation.isPending || !model}>
          <div className="fields">
            <ModelChoice
              label="Model"
              none={model ? undefined : "There is no model yet"}
              value={model}
              onChange={(model) => setParams({ model })}
            />
            {signature.languageField}
            <GlossaryChoice value={glossary} onChange={(glossary) => setParams({ glossary })} />
            <MemoryChoice value={memory} onChange={(memory) => setParams({ memory })} />
            <Field label="Line breaks">
              {(control) => (
                <Dropdown {...control} options={SPLITS} value={split} onChange={(split) => setParams({ split })} />
              )}
            </Field>
          </div>
          {/* A file that was dropped sooner would lack the languages, and its repeat would count as a new document. */}
          {signature.isKnown && (
            <DropZone
              hint="Text, Markdown, HTML, XLIFF (also from Trados and memoQ) or PO, of up to 5 MB. Translations that a file has stay, and new ones are marked for review."
              onFiles={(files) => model && sendMutation.mutate({ files, options })}
            />
          )}
          <ErrorNotice error={sendMutation.error} />
        </fieldset>
      </Card>
      <DocumentList />
    </Page>
  );
}

function DocumentList() {
  const paging = usePaging(20);
  const isAdmin = useAllows("admin");
  const { key_id: currentKeyId, is_person: isPerson } = useSession();
  const programs = useQuery({ ...keysQuery, enabled: isAdmin }).data ?? [];
  const people = useQuery({ ...peopleKeysQuery, enabled: isAdmin }).data ?? [];
  const keys = [...programs, ...people];
  const [senders, chooseSenders] = useUrlChoice("senders", SENDERS, "page");
  const query = { key: senders === "this_key" ? currentKeyId : undefined, limit: paging.limit, offset: paging.offset };
  const documents = useQuery({
    queryKey: ["documents", query],
    queryFn: () => unwrap(api.GET("/api/v1/documents", { params: { query } })),
    // It polls, because a key that may only translate gets no events.
    refetchInterval: ({ state }) => (state.data?.items.some(isUnderWay) ? 1000 : false),
    placeholderData: keepPreviousData,
  });
  return (
    <Card
      title={isAdmin && senders === "all_keys" ? "All documents" : "Your documents"}
      actions={
        isAdmin && (
          <RadioGroup
            label="Sent by"
            options={SENDERS}
            value={senders}
            onChange={chooseSenders}
            labelOf={isPerson ? (option) => SENDERS_FOR_PEOPLE[option] : undefined}
          />
        )
      }
      about="Each document is kept for seven days."
      flush
    >
      <Loaded query={documents}>
        {({ items, total }) =>
          total ? (
            <>
              <ul className="entries">
                {items.map((task) => (
                  <DocumentItem key={task.id} task={task} sender={keys.find(({ id }) => id === task.key_id)?.name} />
                ))}
              </ul>
              <Pager paging={paging} total={total} />
            </>
          ) : (
            <EmptyState icon={FileText} title="No documents yet" />
          )
        }
      </Loaded>
    </Card>
  );
}

function DocumentItem({ task, sender }: { task: DocumentTask; sender?: string }) {
  const { id, name, state } = task;
  const numSegments = task.num_segments ?? 0;
  const remove = () =>
    unwrap(api.DELETE("/api/v1/documents/{id}", { params: { path: { id } } })).then(() => refresh("documents"));
  return (
    <li>
      <div className="row apart">
        <div>
          <div className="row">
            <bdi className="name clamped">{name}</bdi>
            <StateBadge state={state} />
          </div>
          <p className="hint">
            {task.model} · {describeLanguages(task)} · {formatCountOf(task.characters, "character")} ·{" "}
            {formatDate(task.created_at)}
            {task.memory && ` · memory ${task.memory}`}
            {task.num_reviewed > 0 && ` · ${formatCount(task.num_reviewed)} of ${formatCount(numSegments)} reviewed`}
            {sender && (
              <>
                {" "}
                · sent by <bdi>{sender}</bdi>
              </>
            )}
          </p>
        </div>
        <div className="row">
          {state === "done" && numSegments > 0 && (
            <Link className="button" to={`/translate/documents/${id}`}>
              <ListChecks />
              Review
            </Link>
          )}
          {state === "done" && (
            <a className="button primary" href={apiUrl("documents", id, "result")} download>
              <Download />
              Download
            </a>
          )}
          <ConfirmButton
            label="Delete"
            question={`Delete ${name}?`}
            confirmLabel="Delete for good"
            danger
            action={remove}
          >
            Its translation is deleted too.
          </ConfirmButton>
        </div>
      </div>
      {state === "translating" && <progress aria-label={`Progress of ${name}`} value={task.fraction} />}
      {task.error && <Notice tone="bad">{task.error}</Notice>}
      {task.warnings.length > 0 && <WarningSummary task={task} />}
    </li>
  );
}

/** The number of a document's warnings, which unfolds to their list. */
function WarningSummary({ task }: { task: DocumentTask }) {
  const [isOpen, setOpen] = useState(false);
  const counts = Object.entries(task.warning_counts);
  // A document that an earlier release translated has only the lines.
  const total = counts.reduce((sum, [, count]) => sum + count, 0) || task.warnings.length;
  const byCode = counts.map(([code, count]) => `${formatCount(count)} ${toWords(code)}`).join(", ");
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="hint">
        {formatCountOf(total, "place")} to check{byCode && `: ${byCode}`}
      </summary>
      {isOpen && counts.length > 0 && <WarningList id={task.id} revision={task.revision} />}
      {counts.length === 0 &&
        task.warnings.map((warning, n) => (
          <p key={n} className="hint">
            {warning}
          </p>
        ))}
    </details>
  );
}

/** A document's warnings with their lines, fetched a page at a time. */
function WarningList({ id, revision }: { id: string; revision: number }) {
  const warnings = useInfiniteQuery({
    queryKey: ["document warnings", id, revision],
    queryFn: ({ pageParam: offset }) =>
      unwrap(api.GET("/api/v1/documents/{id}/warnings", { params: { path: { id }, query: { offset } } })),
    initialPageParam: 0,
    getNextPageParam: ({ items, total }, _, offset) => (offset + items.length < total ? offset + items.length : null),
  });
  return (
    <>
      {warnings.data?.pages
        .flatMap(({ items }) => items)
        .map(({ line, unit, message, subject }, n) => (
          <p key={n} className="hint">
            Line {formatCount(line)}
            {unit && unit !== subject && <bdi> ({unit})</bdi>}: {message}{" "}
            {!message.includes(subject) && <bdi>“{subject}”</bdi>}
          </p>
        ))}
      <ErrorNotice error={warnings.error} />
      {warnings.hasNextPage && (
        <button type="button" disabled={warnings.isFetching} onClick={() => void warnings.fetchNextPage()}>
          Show more
        </button>
      )}
    </>
  );
}
