import { useQuery } from "@tanstack/react-query";
import { BookA } from "lucide-react";
import { Link } from "react-router";
import { glossariesQuery } from "../api/queries";
import { TranslateTabs } from "../translate/TranslateTabs";
import { formatCount, formatDate } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";
import { Table } from "../ui/Table";
import { describeGlossaryLanguages } from "./glossary";
import { NewGlossary } from "./NewGlossary";

/** The list of glossaries, below the form that adds one. */
export function GlossariesPage() {
  return (
    <Page title="Translate">
      <TranslateTabs />
      <NewGlossary />
      <Card flush>
        <Loaded query={useQuery(glossariesQuery)}>
          {(glossaries) =>
            glossaries.length ? (
              <Table
                label="Glossaries"
                rows={glossaries}
                rowKey={({ id }) => id}
                columns={[
                  {
                    head: "Glossary",
                    classes: ["text"],
                    cell: ({ id, name }) => (
                      <Link className="name" to={`/translate/glossaries/${id}`}>
                        <bdi>{name}</bdi>
                      </Link>
                    ),
                  },
                  { head: "Languages", cell: describeGlossaryLanguages },
                  { head: "For", cell: ({ key_name }) => <bdi>{key_name ?? "The team"}</bdi> },
                  { head: "Terms", classes: ["number"], cell: ({ size }) => formatCount(size) },
                  {
                    head: "Added",
                    classes: ["minor", "tight"],
                    cell: ({ created_at }) => <span className="muted">{formatDate(created_at)}</span>,
                  },
                ]}
              />
            ) : (
              <EmptyState icon={BookA} title="No glossaries yet">
                A glossary makes every translation use your own terms.
              </EmptyState>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
