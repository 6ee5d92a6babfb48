import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useLocation, useParams } from "react-router";
import { answer, api } from "../api/client";
import { glossariesQuery } from "../api/queries";
import { languagesOf } from "../models/facts";
import { Delete } from "../ui/Delete";
import { Card, Page } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { Sentence } from "../ui/Text";
import { usePage } from "../ui/view";

const LIST = { to: "/translate/glossaries", label: "Glossaries" };

export function GlossaryPage() {
  const [path, paging] = [{ id: useParams().id! }, usePage(50)];
  const glossary = useQuery(glossariesQuery).data?.find(({ id }) => id === path.id);
  const warnings = useLocation().state as string[] | null; // of the file that it has just been read from
  const query = { limit: paging.limit, offset: paging.offset };
  const entries = useQuery({
    queryKey: ["glossary", path, query],
    queryFn: () => answer(api.GET("/api/v1/glossaries/{id}/entries", { params: { path, query } })),
    placeholderData: keepPreviousData,
  });
  const remove = () => answer(api.DELETE("/api/v1/glossaries/{id}", { params: { path } }));
  const deletion = glossary && (
    <Delete what={`“${glossary.name}”`} request={remove} leaveFor={LIST.to}>
      Requests that name it get the next newest of its name and languages, or are refused.
    </Delete>
  );
  return (
    <Page
      title={glossary?.name ?? "Glossary"}
      parent={LIST}
      about={glossary && `${languagesOf(glossary)} · ${glossary.id}`}
      actions={deletion}
    >
      {warnings?.map((warning, n) => (
        <Notice key={n} tone="warn">
          {warning}
        </Notice>
      ))}
      <Card flush>
        <Loaded query={entries}>
          {({ items, total }) => (
            <>
              <Table
                label="Terms"
                rows={items}
                rowKey={({ source }) => source}
                columns={[
                  { head: "Term", as: ["text"], cell: ({ source }) => <Sentence text={source} /> },
                  { head: "Translation", as: ["text"], cell: ({ target }) => <Sentence text={target} /> },
                ]}
              />
              <Pager paging={paging} total={total} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
