import { useQuery } from "@tanstack/react-query";
import { Library, SearchX } from "lucide-react";
import { Link } from "react-router";
import { corporaQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Corpus } from "../api/types";
import { describeLanguages } from "../models/model";
import { SearchBox } from "../ui/Controls";
import { StateBadge } from "../ui/Figures";
import { formatCount, formatDate, NO_VALUE } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { usePaging, useUrlText } from "../ui/urlState";
import { ImportForm } from "./ImportForm";

/** The list of corpora, below the form that adds one. */
export function CorporaPage() {
  const query = useQuery(corporaQuery);
  const [typed, setTyped, search] = useUrlText("search", "search", { page: null });
  const mayTrain = useAllows("train");
  const paging = usePaging(50);
  const takenNames = query.data?.filter((corpus) => corpus.state !== "failed").map((corpus) => corpus.name);

  function renderList(corpora: Corpus[]) {
    if (!corpora.length) {
      return (
        <EmptyState icon={Library} title="No corpora yet">
          A corpus is sentences with their translations. A few thousand pairs are enough to start.
        </EmptyState>
      );
    }
    const matches = corpora.filter((corpus) => corpus.name.toLowerCase().includes(search.trim().toLowerCase()));
    return (
      <>
        <div className="toolbar">
          <SearchBox label="Search by name" value={typed} onChange={setTyped} />
        </div>
        {matches.length ? (
          <CorpusTable corpora={matches.slice(paging.offset, paging.offset + paging.limit)} />
        ) : (
          <EmptyState icon={SearchX} title="No corpus matches" />
        )}
        <Pager paging={paging} total={matches.length} />
      </>
    );
  }
  return (
    <Page title="Corpora">
      {mayTrain && (
        <Card title="Add a corpus">
          <ImportForm takenNames={takenNames} />
        </Card>
      )}
      <Card flush>
        <Loaded query={query}>{renderList}</Loaded>
      </Card>
    </Page>
  );
}

function CorpusTable({ corpora }: { corpora: Corpus[] }) {
  const nameCell = (corpus: Corpus) => (
    <>
      <Link className="name" to={`/corpora/${corpus.name}`}>
        {corpus.name}
      </Link>
      <p className="hint">{describeLanguages(corpus)}</p>
    </>
  );
  return (
    <Table
      label="Corpora"
      rows={corpora}
      rowKey={(corpus) => corpus.name}
      columns={[
        { head: "Corpus", cell: nameCell },
        { head: "State", cell: ({ state }) => <StateBadge state={state} /> },
        { head: "Size", classes: ["number"], cell: ({ size }) => (size === null ? NO_VALUE : formatCount(size)) },
        {
          head: "Added",
          classes: ["minor", "tight"],
          cell: ({ created_at }) => <span className="muted">{formatDate(created_at)}</span>,
        },
      ]}
    />
  );
}
