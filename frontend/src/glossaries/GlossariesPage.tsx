import { useQuery } from "@tanstack/react-query";
import { BookA } from "lucide-react";
import { Link } from "react-router";
import { glossariesQuery } from "../api/queries";
import { languagesOf } from "../models/facts";
import { TranslateTabs } from "../translate/TranslateTabs";
import { count, date } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Table } from "../ui/Table";
import { NewGlossary } from "./NewGlossary";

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
                    as: ["text"],
                    cell: ({ id, name }) => (
                      <Link className="name" to={`/translate/glossaries/${id}`}>
                        <bdi>{name}</bdi>
                      </Link>
                    ),
                  },
                  { head: "Languages", cell: languagesOf },
                  { head: "For", cell: ({ key_name }) => <bdi>{key_name ?? "The team"}</bdi> },
                  { head: "Terms", as: ["number"], cell: ({ size }) => count(size) },
                  {
                    head: "Added",
                    as: ["minor", "tight"],
                    cell: ({ created_at }) => <span className="muted">{date(created_at)}</span>,
                  },
                ]}
              />
            ) : (
              <Empty icon={BookA} title="No glossaries yet">
                A glossary makes every translation use your own terms.
              </Empty>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}
