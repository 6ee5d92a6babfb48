import { useQuery } from "@tanstack/react-query";
import { BookA } from "lucide-react";
import { useState } from "react";
import { useLocation, useParams } from "react-router";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { ConfirmButton, DeleteButton } from "../ui/Confirm";
import { Select, TextField } from "../ui/Controls";
import { Page } from "../ui/Page";
import { EmptyState, Loaded, Notice } from "../ui/States";
import { useUrlChoice } from "../ui/urlState";
import { describeGlossaryLanguages, tablesOf, type Glossary } from "./glossary";
import { Terms } from "./Terms";

const GLOSSARIES_PAGE = { to: "/translate/glossaries", label: "Glossaries" };

/** The terms of one glossary. */
export function GlossaryPage() {
  const path = { id: useParams().id! };
  const query = useQuery({
    queryKey: ["glossaries", "one", path.id],
    queryFn: () => unwrap(api.GET("/api/v1/glossaries/{id}", { params: { path } })),
  });
  const glossary = query.data;
  const warnings = useLocation().state as string[] | null; // about the file that it was just read from
  const remove = () => unwrap(api.DELETE("/api/v1/glossaries/{id}", { params: { path } }));
  const actions = glossary?.editable && (
    <>
      <RenameButton glossary={glossary} />
      <DeleteButton what={`“${glossary.name}”`} request={remove} leaveFor={GLOSSARIES_PAGE.to}>
        Requests that name it will get the next newest glossary of the same name and languages. If there is none, they
        are refused.
      </DeleteButton>
    </>
  );
  return (
    <Page
      title={glossary?.name ?? "Glossary"}
      parent={GLOSSARIES_PAGE}
      about={glossary && `${describeGlossaryLanguages(glossary)} · ${glossary.id}`}
      actions={actions}
    >
      {warnings?.map((warning, n) => (
        <Notice key={n} tone="warn">
          {warning}
        </Notice>
      ))}
      <Loaded query={query}>{(loaded) => <ChosenTable glossary={loaded} />}</Loaded>
    </Page>
  );
}

/** The glossary's table, with a choice of direction if each has a table of its own. */
function ChosenTable({ glossary }: { glossary: Glossary }) {
  const tables = tablesOf(glossary);
  const names = tables.map(({ languages }) => languages.join(" → "));
  const [name, choose] = useUrlChoice("direction", names, "page");
  const table = tables[names.indexOf(name)];
  if (!table) return <EmptyState icon={BookA} title="All its directions have been deleted" />;
  const choice = tables.length > 1 && (
    <Select label="Direction" options={names} value={name} onChange={choose} labelOf={String} />
  );
  return <Terms key={`${glossary.id} ${name}`} table={table} tableChoice={choice} />;
}

function RenameButton({ glossary }: { glossary: Glossary }) {
  const [name, setName] = useState(glossary.name);
  async function rename() {
    await unwrap(api.PATCH("/api/v1/glossaries/{id}", { params: { path: { id: glossary.id } }, body: { name } }));
    await refresh("glossaries");
  }
  return (
    <ConfirmButton
      label="Rename"
      question={`Rename “${glossary.name}”?`}
      confirmLabel="Change the name"
      canConfirm={name.trim() !== ""}
      action={rename}
      onOpen={() => setName(glossary.name)}
      fields={<TextField label="New name" value={name} onChange={setName} />}
    >
      It keeps its id. Requests that give its old name will no longer get it.
    </ConfirmButton>
  );
}
