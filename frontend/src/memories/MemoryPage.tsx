import { useQuery } from "@tanstack/react-query";
import { Download, Dumbbell } from "lucide-react";
import { Link, useParams } from "react-router";
import { refresh } from "../api/cache";
import { api, apiUrl, unwrap } from "../api/client";
import { memoryQuery, modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Memory } from "../api/types";
import { newJobLink, starterRecipe } from "../kinds/table";
import { describeLanguages } from "../models/model";
import { ConfirmButton, DeleteButton } from "../ui/Confirm";
import { RadioGroup } from "../ui/Controls";
import { StateBadge } from "../ui/Figures";
import { formatCount, formatDate, toTitle } from "../ui/format";
import { Page } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { useUrlChoice } from "../ui/urlState";
import { Editing } from "./Editing";
import { Entries } from "./Entries";
import { Imports, LatestImportNotice } from "./Imports";
import { formatEntries, modelToTune } from "./memory";
import { Suggestions } from "./Suggestions";

const TABS = { entries: Entries, suggestions: Suggestions, editing: Editing, imports: Imports };
type Tab = keyof typeof TABS;
const TAB_NAMES = Object.keys(TABS) as Tab[];

/** One translation memory: its entries, the suggestions for it, how much reviewers edit, and its imports. */
export function MemoryPage() {
  const name = useParams().name!;
  const query = useQuery(memoryQuery(name));
  const memory = query.data;
  return (
    <Page
      title={name}
      parent={{ to: "/memories", label: "Memories" }}
      badge={memory && <StateBadge state={memory.state} />}
      about={memory && describe(memory)}
      actions={memory && <MemoryActions memory={memory} />}
    >
      <Loaded query={query}>{(memory) => <MemoryDetails key={memory.created_at} memory={memory} />}</Loaded>
    </Page>
  );
}

/** Returns a line with the memory's languages, its size and its last change. */
function describe(memory: Memory): string {
  const parts = [
    describeLanguages(memory),
    formatEntries(memory.size),
    memory.changed_at && `Changed ${formatDate(memory.changed_at)}`,
    memory.default && "The default of its languages",
  ];
  return parts.filter(Boolean).join(" · ");
}

function MemoryDetails({ memory }: { memory: Memory }) {
  const [tab, chooseTab] = useUrlChoice("tab", TAB_NAMES, "page");
  if (memory.state === "deleting")
    return <Notice tone="warn">This memory is being deleted. If that was interrupted, delete it again.</Notice>;
  if (memory.state !== "ready") {
    return (
      <>
        {memory.state === "importing" ? (
          <Notice tone="info">
            A worker is filling this memory, which can then be used. This page updates by itself.
          </Notice>
        ) : (
          <Notice tone="warn">This memory cannot be used until an import has succeeded.</Notice>
        )}
        <Imports memory={memory} />
      </>
    );
  }
  const Content = TABS[tab];
  const labelOf = (tab: Tab) =>
    tab === "suggestions" && memory.suggestions ? `Suggestions (${formatCount(memory.suggestions)})` : toTitle(tab);
  return (
    <>
      <RadioGroup
        look="tabs"
        label="Part of the memory"
        options={TAB_NAMES}
        value={tab}
        onChange={chooseTab}
        {...{ labelOf }}
      />
      {tab === "entries" && <LatestImportNotice memory={memory} onOpen={() => chooseTab("imports")} />}
      <Content memory={memory} />
    </>
  );
}

function MemoryActions({ memory }: { memory: Memory }) {
  const { name } = memory;
  const mayTrain = useAllows("train");
  const isReady = memory.state === "ready";
  const hasEntries = isReady && memory.size > 0;
  const remove = () => unwrap(api.DELETE("/api/v1/memories/{name}", { params: { path: { name } } }));
  return (
    <>
      {hasEntries && (
        <a className="button" href={apiUrl("memories", name, "export")} download>
          <Download />
          Export TMX
        </a>
      )}
      {isReady && memory.may_choose_default && <DefaultButton memory={memory} />}
      {hasEntries && mayTrain && <TuneLink memory={memory} />}
      {memory.may_write && (
        <DeleteButton what={name} request={remove} leaveFor="/memories">
          Its entries, suggestions and statistics go with it. Requests that name it are refused from then on, and it is
          no longer the default of any key or language pair.
        </DeleteButton>
      )}
    </>
  );
}

/** A button that makes a memory the default of its language pair, or undoes that. */
function DefaultButton({ memory }: { memory: Memory }) {
  const request = { params: { path: { name: memory.name } } };
  const languages = describeLanguages(memory);
  async function toggle() {
    if (memory.default) await unwrap(api.DELETE("/api/v1/memories/{name}/default", request));
    else await unwrap(api.POST("/api/v1/memories/{name}/default", request));
    await refresh("memories");
  }
  const wording = memory.default
    ? { label: "Unset default", question: `Leave ${languages} without a default memory?`, confirmLabel: "Unset it" }
    : {
        label: "Make default",
        question: `Make ${memory.name} the default for ${languages}?`,
        confirmLabel: "Make it the default",
      };
  return (
    <ConfirmButton {...wording} action={toggle}>
      Requests in these languages that name no memory {memory.default ? "then get none" : "get this one from then on"},
      unless their key has a default of its own. That includes DeepL&rsquo;s and LibreTranslate&rsquo;s clients.
    </ConfirmButton>
  );
}

/** The link to the job form, filled in to tune a model of the memory's languages on the entries that it lacks. */
function TuneLink({ memory }: { memory: Memory }) {
  const models = useQuery(modelsQuery);
  if (models.isPending) return null; // or the link would lack its model
  const name = modelToTune(memory, models.data ?? [])?.name ?? "";
  return (
    <Link
      className="button primary"
      to={newJobLink(starterRecipe("tune", { name, base: name, data: { memory: memory.name } }))}
    >
      <Dumbbell />
      Tune on its gains
    </Link>
  );
}
