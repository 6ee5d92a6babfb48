import { useQuery } from "@tanstack/react-query";
import { BookMarked, Plus, SearchX } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { memoryEntriesQuery } from "../api/queries";
import type { EntryTexts, Memory, MemoryEntry } from "../api/types";
import { ConfirmButton } from "../ui/Confirm";
import { RadioGroup, SearchBox } from "../ui/Controls";
import { useInlineForm } from "../ui/inlineForm";
import { Card } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";
import { Pager } from "../ui/Table";
import { Sentence } from "../ui/Text";
import { usePaging, useUrlChoice, useUrlParams, useUrlText } from "../ui/urlState";
import { diffWords } from "../ui/wordDiff";
import { EntryForm } from "./EntryForm";
import { EntryLayout } from "./EntryLayout";
import { SimilarityBadge } from "./Matches";

const SEARCH_MODES = ["containing", "similar"] as const;

/** A memory's entries, the newest first, or those that a search finds, with the form that adds one. */
export function Entries({ memory }: { memory: Memory }) {
  const { name } = memory;
  const [typed, setTyped, search] = useUrlText("find", "hash");
  const [mode, chooseMode] = useUrlChoice("search", SEARCH_MODES, "page");
  const [, setParams] = useUrlParams();
  const paging = usePaging(20);
  const text = search.trim();
  const isSimilar = mode === "similar" && text !== "";
  const query = useQuery(memoryEntriesQuery(name, { text, isSimilar, limit: paging.limit, offset: paging.offset }));
  const { isOpen, close, opener } = useInlineForm();
  // An entry stays in the list while it is being corrected, even if newer ones push it off the page.
  const [inCorrection, setInCorrection] = useState<MemoryEntry[]>([]);

  function noteCorrection(entry: MemoryEntry, isOpen: boolean) {
    setInCorrection((entries) => [...entries.filter(({ id }) => id !== entry.id), ...(isOpen ? [entry] : [])]);
  }
  function find(text: string) {
    if (paging.page > 1) setParams({ page: null });
    setTyped(text);
  }
  async function add(entry: EntryTexts) {
    const body = { entries: [entry] };
    await unwrap(api.POST("/api/v1/memories/{name}/entries", { params: { path: { name } }, body }));
    find(""); // so that the new entry is in view
  }
  function renderList({ items, total }: { items: MemoryEntry[]; total: number }) {
    const shown = [...items, ...inCorrection.filter(({ id }) => !items.some((item) => item.id === id))];
    if (!shown.length && !memory.size) return <NoEntries mayWrite={memory.may_write} />;
    if (!shown.length && !total) return <EmptyState icon={SearchX} title="No entry matches" />;
    return (
      <>
        <ul className="entries" aria-label="Entries">
          {shown.map((entry) => (
            <EntryItem
              key={entry.id}
              memory={memory}
              entry={entry}
              similarTo={isSimilar ? text : undefined}
              onToggle={(isOpen) => noteCorrection(entry, isOpen)}
            />
          ))}
        </ul>
        <Pager paging={paging} total={total} />
      </>
    );
  }
  return (
    <Card flush>
      <div className="toolbar">
        <SearchBox label="Search the entries" value={typed} onChange={find} />
        <RadioGroup label="Kind of search" options={SEARCH_MODES} value={mode} onChange={chooseMode} />
        {memory.may_write && (
          <button className="trailing" {...opener}>
            <Plus />
            Add an entry
          </button>
        )}
      </div>
      {isOpen && (
        <div className="card-foot">
          <EntryForm saveLabel="Add entry" save={add} onClose={close} />
        </div>
      )}
      <Loaded query={query}>{renderList}</Loaded>
    </Card>
  );
}

function NoEntries({ mayWrite }: { mayWrite: boolean }) {
  const importLink = (
    <Link className="button" to="?tab=imports">
      Fill it from corpora or files
    </Link>
  );
  return (
    <EmptyState icon={BookMarked} title="No entries yet" action={mayWrite && importLink}>
      Every translation that is corrected or reviewed with this memory becomes an entry.
    </EmptyState>
  );
}

interface EntryItemProps {
  memory: Memory;
  entry: MemoryEntry;
  /** The text that was looked up. The words of the source that it lacks are marked. */
  similarTo?: string;
  /** Called when the form for a correction opens or closes. */
  onToggle: (isOpen: boolean) => void;
}

function EntryItem({ memory, entry, similarTo, onToggle }: EntryItemProps) {
  const { isOpen, close, opener } = useInlineForm(onToggle);
  const params = { path: { name: memory.name, id: entry.id } };
  const correct = (body: EntryTexts) => unwrap(api.PATCH("/api/v1/memories/{name}/entries/{id}", { params, body }));
  async function remove() {
    await unwrap(api.DELETE("/api/v1/memories/{name}/entries/{id}", { params }));
    close();
    await refresh("memories");
  }
  const actions = (
    <>
      <button {...opener}>Correct</button>
      <ConfirmButton label="Remove" question="Remove this entry?" confirmLabel="Remove for good" danger action={remove}>
        It no longer counts, from the next translation on.
      </ConfirmButton>
    </>
  );
  return (
    <li>
      <EntryLayout
        source={<Sentence text={similarTo ? diffWords(similarTo, entry.source).after : entry.source} />}
        target={<Sentence text={entry.target} />}
        badge={entry.similarity !== undefined && <SimilarityBadge similarity={entry.similarity} />}
        context={entry.context}
        author={entry.author}
        time={entry.updated_at}
        actions={memory.may_write && actions}
      />
      {isOpen && <EntryForm entry={entry} saveLabel="Save" save={correct} onClose={close} />}
    </li>
  );
}
