/** The sentences of a report: the list of them, and the notice about those that were left out. */

import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import type { HardeningResult } from "../api/types";
import { SearchBox } from "../ui/Controls";
import { formatCount } from "../ui/format";
import { Card } from "../ui/Page";
import { EmptyState, Loaded, Notice } from "../ui/States";
import { Pager } from "../ui/Table";
import { usePaging, useUrlParams, useUrlText } from "../ui/urlState";

interface SentenceListProps<Row> {
  title: string;
  about: string;
  controls?: ReactNode;
  query: Parameters<typeof Loaded<Row[]>>[0]["query"];
  /** Returns the value by which the rows are sorted, the highest first. */
  rank: (row: Row) => number;
  /** Returns the texts of a row that the search looks in. */
  texts: (row: Row) => (string | null | undefined)[];
  children: (row: Row) => ReactNode;
}

/** A card with all sentences of a report, which are sorted, searched and paged in the browser. */
export function SentenceList<Row extends { line: number }>(props: SentenceListProps<Row>) {
  const { title, about, controls, query, rank, texts, children } = props;
  const [typed, setTyped, search] = useUrlText("find", "hash");
  const [, setParams] = useUrlParams();
  const paging = usePaging(10);
  const searchText = search.trim().toLowerCase();

  function find(text: string) {
    if (paging.page > 1) setParams({ page: null });
    setTyped(text);
  }
  function renderList(rows: Row[]) {
    const matches = rows.filter(
      (row) => !searchText || texts(row).some((text) => text?.toLowerCase().includes(searchText)),
    );
    if (!matches.length) return <EmptyState icon={SearchX} title="No sentence matches" />;
    const shown = matches.sort((a, b) => rank(b) - rank(a)).slice(paging.offset, paging.offset + paging.limit);
    return (
      <>
        <ul className="entries">
          {shown.map((row) => (
            <li key={row.line}>{children(row)}</li>
          ))}
        </ul>
        <Pager paging={paging} total={matches.length} />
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
      <Loaded query={query}>{renderList}</Loaded>
    </Card>
  );
}

const LEFT_OUT_CAUSES: Record<string, string> = {
  trained_on: "in the training data",
  near_duplicate: "near duplicates of the training data",
  validated_on: "used to choose the checkpoint",
  repeated: "repeated",
};

/** Says which sentences a gate's or a hardening's report has left out because a model had seen them. */
export function LeftOutNotice({ report }: { report: Pick<HardeningResult, "sentences" | "left_out"> }) {
  const { sentences, left_out } = report;
  const causes = Object.entries(left_out ?? {}).map(
    ([cause, count]) => `${formatCount(count)} ${LEFT_OUT_CAUSES[cause]}`,
  );
  if (!causes.length || !sentences) return null;
  return (
    <Notice tone="info">{`The scores are of ${formatCount(sentences)} unseen sentences. Left out: ${causes.join(", ")}.`}</Notice>
  );
}
