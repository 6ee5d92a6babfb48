import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { BookA, Pencil, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, unwrap } from "../api/client";
import { SearchBox } from "../ui/Controls";
import { Card } from "../ui/Page";
import { EmptyState, ErrorNotice, Loaded, Notice } from "../ui/States";
import { Pager, Table, type Column } from "../ui/Table";
import { usePaging, useUrlText } from "../ui/urlState";
import { changeRow, directionOf, headsOf, type GlossaryRow, type TermTable } from "./glossary";
import { TermForm } from "./TermForm";

/** Returns the term by which buttons and notices name a row. */
const nameOf = (row: GlossaryRow) => [...row.terms, ...(row.forbidden ?? []).flat()].find(Boolean) ?? "";

/** A term, which breaks only between its words, however many columns share the width. */
const Term = ({ text }: { text: string }) => <p dir="auto">{text}</p>;

/** Returns a column for each language, and then one for each language in which these rows forbid something. */
function columnsOf(table: TermTable, rows: GlossaryRow[]): Column<GlossaryRow>[] {
  const termColumns = table.languages.map((_, column): Column<GlossaryRow> => ({
    head: headsOf(table, column).term,
    cell: ({ terms }) =>
      column || terms.some(Boolean) ? <Term text={terms[column]!} /> : <em className="muted">Every sentence</em>,
  }));
  const forbiddenColumns = table.languages.flatMap((_, column): Column<GlossaryRow>[] => {
    const head = headsOf(table, column).forbidden;
    if (!head || !rows.some(({ forbidden }) => forbidden?.[column]?.length)) return [];
    const cell = ({ forbidden }: GlossaryRow) => forbidden?.[column]?.map((term) => <Term key={term} text={term} />);
    return [{ head, cell }];
  });
  return [...termColumns, ...forbiddenColumns];
}

/** The rows of one of a glossary's tables, which can be searched, and edited by whoever may. */
export function Terms({ table, tableChoice }: { table: TermTable; tableChoice: ReactNode }) {
  const { id, editable } = table.glossary;
  const paging = usePaging(50);
  const [searchText, setSearchText, search] = useUrlText("search", "hash");
  const [editedRow, setEditedRow] = useState<GlossaryRow>();
  const query = {
    ...directionOf(table),
    search: search.trim() || undefined,
    limit: paging.limit,
    offset: paging.offset,
  };
  const rows = useQuery({
    queryKey: ["glossaries", "rows", id, query],
    queryFn: () => unwrap(api.GET("/api/v1/glossaries/{id}/rows", { params: { path: { id }, query } })),
    placeholderData: keepPreviousData,
  });
  const rowMutation = useMutation({
    mutationFn: (change: Parameters<typeof changeRow>[1]) => changeRow(table, change),
  });
  const removedRow = rowMutation.isSuccess ? rowMutation.variables.old : undefined;

  function searchFor(text: string) {
    paging.turnTo(1);
    setSearchText(text);
  }
  const buttons: Column<GlossaryRow> = {
    head: "Actions",
    classes: ["bare", "tight"],
    cell: (row) => (
      <>
        <button className="icon" aria-label={`Edit ${nameOf(row)}`} onClick={() => setEditedRow(row)}>
          <Pencil />
        </button>
        <button className="icon" aria-label={`Remove ${nameOf(row)}`} onClick={() => rowMutation.mutate({ old: row })}>
          <Trash2 />
        </button>
      </>
    ),
  };
  return (
    <>
      {editable && (
        <TermForm
          key={JSON.stringify([editedRow, table.languages])}
          table={table}
          row={editedRow}
          onClose={() => setEditedRow(undefined)}
        />
      )}
      <ErrorNotice error={rowMutation.error} />
      {removedRow && (
        <Notice tone="info" action={<button onClick={() => rowMutation.mutate({ new: removedRow })}>Undo</button>}>
          {`“${nameOf(removedRow)}” has been removed.`}
        </Notice>
      )}
      <Card
        flush
        actions={
          <>
            {tableChoice}
            <SearchBox label="Search the glossary" value={searchText} onChange={searchFor} />
          </>
        }
      >
        <Loaded query={rows}>
          {({ items, total }) =>
            total ? (
              <>
                <Table
                  label="Terms"
                  rows={items}
                  rowKey={(row) => JSON.stringify(row)}
                  columns={[...columnsOf(table, items), editable && buttons]}
                />
                <Pager paging={paging} total={total} />
              </>
            ) : (
              <EmptyState icon={BookA} title={query.search ? "No term has this text" : "No terms yet"} />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
