import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useLocation, useParams } from "react-router";
import { api, unwrap } from "../api/client";
import { glossariesQuery } from "../api/queries";
import { describeLanguages } from "../models/model";
import { DeleteButton } from "../ui/Confirm";
import { Card, Page } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { Sentence } from "../ui/Text";
import { usePaging } from "../ui/urlState";

const GLOSSARIES_PAGE = { to: "/translate/glossaries", label: "Glossaries" };

/** The terms of one glossary. */
export function GlossaryPage() {
  const path = { id: useParams().id! };
  const paging = usePaging(50);
  const glossary = useQuery(glossariesQuery).data?.find(({ id }) => id === path.id);
  const warnings = useLocation().state as string[] | null; // about the file that it was just read from
  const query = { limit: paging.limit, offset: paging.offset };
  const entries = useQuery({
    queryKey: ["glossary", path, query],
    queryFn: () => unwrap(api.GET("/api/v1/glossaries/{id}/entries", { params: { path, query } })),
    placeholderData: keepPreviousData,
  });
  const remove = () => unwrap(api.DELETE("/api/v1/glossaries/{id}", { params: { path } }));
  const deleteButton = glossary && (
    <DeleteButton what={`“${glossary.name}”`} request={remove} leaveFor={GLOSSARIES_PAGE.to}>
      Requests that name it will get the next newest glossary of the same name and languages. If there is none, they are
      refused.
    </DeleteButton>
  );
  return (
    <Page
      title={glossary?.name ?? "Glossary"}
      parent={GLOSSARIES_PAGE}
      about={glossary && `${describeLanguages(glossary)} · ${glossary.id}`}
      actions={deleteButton}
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
                  { head: "Term", classes: ["text"], cell: ({ source }) => <Sentence text={source} /> },
                  { head: "Translation", classes: ["text"], cell: ({ target }) => <Sentence text={target} /> },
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
