import { useQuery } from "@tanstack/react-query";
import { Library, SearchX } from "lucide-react";
import { Link } from "react-router";
import { corporaQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Corpus } from "../api/types";
import { languagesOf } from "../models/facts";
import { SearchBox } from "../ui/Controls";
import { State } from "../ui/Figures";
import { count, date, NONE } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { usePage, useTyped } from "../ui/view";
import { AddCorpus } from "./AddCorpus";

export function CorporaPage() {
  const query = useQuery(corporaQuery);
  const [typed, type, search] = useTyped("search", "search", { page: null });
  const paging = usePage(50);
  const taken = query.data?.filter((corpus) => corpus.state !== "failed").map((corpus) => corpus.name);

  function list(corpora: Corpus[]) {
    if (!corpora.length) {
      return (
        <Empty icon={Library} title="No corpora yet">
          A corpus is sentences with their translations. A few thousand pairs are enough to start.
        </Empty>
      );
    }
    const found = corpora.filter((corpus) => corpus.name.toLowerCase().includes(search.trim().toLowerCase()));
    return (
      <>
        <div className="toolbar">
          <SearchBox label="Search by name" value={typed} onChange={type} />
        </div>
        {found.length ? (
          <Corpora corpora={found.slice(paging.offset, paging.offset + paging.limit)} />
        ) : (
          <Empty icon={SearchX} title="No corpus matches" />
        )}
        <Pager paging={paging} total={found.length} />
      </>
    );
  }
  return (
    <Page title="Corpora">
      {useAllows("train") && <AddCorpus taken={taken ?? []} />}
      <Card flush>
        <Loaded query={query}>{list}</Loaded>
      </Card>
    </Page>
  );
}

function Corpora({ corpora }: { corpora: Corpus[] }) {
  const name = (corpus: Corpus) => (
    <>
      <Link className="name" to={`/corpora/${corpus.name}`}>
        {corpus.name}
      </Link>
      <p className="hint">{languagesOf(corpus)}</p>
    </>
  );
  return (
    <Table
      label="Corpora"
      rows={corpora}
      rowKey={(corpus) => corpus.name}
      columns={[
        { head: "Corpus", cell: name },
        { head: "State", cell: ({ state }) => <State state={state} /> },
        { head: "Size", as: ["number"], cell: ({ size }) => (size === null ? NONE : count(size)) },
        {
          head: "Added",
          as: ["minor", "tight"],
          cell: ({ created_at }) => <span className="muted">{date(created_at)}</span>,
        },
      ]}
    />
  );
}
