import { useQuery } from "@tanstack/react-query";
import { BookMarked } from "lucide-react";
import { Link } from "react-router";
import { memoriesQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Memory } from "../api/types";
import { describeLanguages } from "../models/model";
import { Badge, StateBadge } from "../ui/Figures";
import { formatCount, formatCountOf, formatDate } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { usePaging } from "../ui/urlState";
import { memoryPage } from "./memory";
import { MemoryForm } from "./MemoryForm";

/** The list of translation memories, below the form that adds one. */
export function MemoriesPage() {
  const query = useQuery(memoriesQuery);
  const mayTrain = useAllows("train");
  const paging = usePaging(50);
  const takenNames = query.data?.filter(({ state }) => state !== "failed").map(({ name }) => name);

  function renderList(memories: Memory[]) {
    if (!memories.length) {
      return (
        <EmptyState icon={BookMarked} title="No memories yet">
          A memory holds your own translations, and each counts from the next request on.{" "}
          {mayTrain
            ? "Add one above, empty or from what you have translated."
            : "Ask someone who may train to add one."}
        </EmptyState>
      );
    }
    return (
      <>
        <MemoryTable memories={memories.slice(paging.offset, paging.offset + paging.limit)} />
        <Pager paging={paging} total={memories.length} />
      </>
    );
  }
  return (
    <Page title="Memories">
      {mayTrain && (
        <Card title="Add a memory" about="Fill it from corpora, from files or from both, or start it empty.">
          <MemoryForm takenNames={takenNames} />
        </Card>
      )}
      <Card flush>
        <Loaded query={query}>{renderList}</Loaded>
      </Card>
    </Page>
  );
}

function MemoryTable({ memories }: { memories: Memory[] }) {
  const nameCell = (memory: Memory) => (
    <>
      <Link className="name" to={memoryPage(memory.name)}>
        {memory.name}
      </Link>
      <p className="hint">{describeLanguages(memory)}</p>
    </>
  );
  const stateCell = (memory: Memory) => (
    <div className="row">
      <StateBadge state={memory.state} />
      {memory.default && <Badge tone="info">Default</Badge>}
      {memory.suggestions > 0 && (
        <Link to={`${memoryPage(memory.name)}?tab=suggestions`}>{formatCountOf(memory.suggestions, "suggestion")}</Link>
      )}
    </div>
  );
  return (
    <Table
      label="Memories"
      rows={memories}
      rowKey={({ name }) => name}
      columns={[
        { head: "Memory", cell: nameCell },
        { head: "State", cell: stateCell },
        { head: "Entries", classes: ["number"], cell: ({ size }) => formatCount(size) },
        {
          head: "Changed",
          classes: ["minor", "tight"],
          cell: (memory) => <span className="muted">{formatDate(memory.changed_at ?? memory.created_at)}</span>,
        },
      ]}
    />
  );
}
