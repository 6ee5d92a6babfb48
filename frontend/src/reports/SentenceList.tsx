import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { SearchBox } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Pager } from "../ui/Table";
import { usePage, useTyped, useView } from "../ui/view";

interface SentenceListProps<Row> {
  title: string;
  about: string;
  controls?: ReactNode;
  query: Parameters<typeof Loaded<Row[]>>[0]["query"];
  /** Higher ones come first. */
  rank: (row: Row) => number;
  texts: (row: Row) => (string | null | undefined)[];
  children: (row: Row) => ReactNode;
}

/** All sentences of a report, searched and paged in the browser. */
export function SentenceList<Row extends { line: number }>(props: SentenceListProps<Row>) {
  const { title, about, controls, query, rank, texts, children } = props;
  const [typed, type, search] = useTyped("find", "hash");
  const [, change] = useView();
  const paging = usePage(10);
  const wanted = search.trim().toLowerCase();

  function find(text: string) {
    if (paging.page > 1) change({ page: null });
    type(text);
  }
  function list(rows: Row[]) {
    const found = rows.filter((row) => !wanted || texts(row).some((text) => text?.toLowerCase().includes(wanted)));
    if (!found.length) return <Empty icon={SearchX} title="No sentence matches" />;
    const shown = found
      .sort((one, other) => rank(other) - rank(one))
      .slice(paging.offset, paging.offset + paging.limit);
    return (
      <>
        <ul className="entries">
          {shown.map((row) => (
            <li key={row.line}>{children(row)}</li>
          ))}
        </ul>
        <Pager paging={paging} total={found.length} />
      </>
    );
  }
  const actions = (
    <>
      {controls}
      <SearchBox label="Find a word" value={typed} onChange={find} />
    </>
  );
  return (
    <Card {...{ title, about, actions }} flush>
      <Loaded query={query}>{list}</Loaded>
    </Card>
  );
}
