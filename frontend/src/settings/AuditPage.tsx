import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import { api, unwrap } from "../api/client";
import { keysQuery, peopleKeysQuery } from "../api/queries";
import type { operations } from "../api/schema";
import { useSession } from "../api/session";
import { Dropdown } from "../ui/Controls";
import { formatDate } from "../ui/format";
import { Card } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { usePaging, useUrlChoice } from "../ui/urlState";
import { SettingsPage } from "./SettingsPage";

type Action = NonNullable<NonNullable<operations["list_audit"]["parameters"]["query"]>["action"]>;

const ACTION_LABELS: Record<Action, string> = {
  "file.delete": "Deleted an upload",
  "corpus.add": "Added a corpus",
  "corpus.export": "Exported a corpus",
  "corpus.erase": "Erased a corpus",
  "corpus.delete": "Deleted a corpus",
  "job.submit": "Started a job",
  "job.cancel": "Cancelled a job",
  "job.resume": "Resumed a job",
  "job.free": "Freed a job's checkpoints",
  "job.delete": "Deleted a job",
  "model.promote": "Promoted a version",
  "model.rollback": "Rolled a model back",
  "model.default": "Made a model the default",
  "model.version": "Made a version",
  "model.export": "Exported a model",
  "model.lend": "Lent a model",
  "model.take_back": "Took a model back",
  "model.give_back": "Gave a model back",
  "model.delete": "Deleted a model or a version",
  "glossary.add": "Added a glossary",
  "glossary.edit": "Edited a glossary",
  "glossary.delete": "Deleted a glossary",
  "memory.add": "Added a memory",
  "memory.import": "Filled a memory",
  "memory.write": "Wrote to a memory",
  "memory.remove": "Deleted entries of a memory",
  "memory.accept": "Accepted a suggestion",
  "memory.reject": "Rejected a suggestion",
  "memory.default": "Changed a pair's default memory",
  "memory.export": "Exported a memory",
  "memory.delete": "Deleted a memory",
  "document.delete": "Deleted a document",
  "key.create": "Created a key",
  "key.limit": "Limited a key or a person",
  "key.memories": "Changed a key's default memories",
  "key.revoke": "Revoked a key",
  "member.add": "Gave a role",
  "member.remove": "Removed a member",
  "project.create": "Created the project",
  "project.limit": "Changed the overall limits",
  "project.delete": "Deleted a project",
  "person.remove": "Removed a person",
  "person.restore": "Restored a person",
};
const ACTIONS = Object.keys(ACTION_LABELS) as Action[];
const BETWEEN_PROJECTS: Action[] = [
  "model.lend",
  "model.take_back",
  "model.give_back",
  "project.create",
  "project.delete",
];

/** The record of who has changed or exported what, the newest first. */
export function AuditPage() {
  const paging = usePaging(50);
  const isOnlyProject = useSession().is_only_project;
  const [action, chooseAction] = useUrlChoice<Action | "">("action", ["", ...ACTIONS], "page");
  const query = { action: action || undefined, limit: paging.limit, offset: paging.offset };
  const entries = useQuery({
    queryKey: ["audit", query],
    queryFn: () => unwrap(api.GET("/api/v1/audit", { params: { query } })),
    placeholderData: keepPreviousData,
  });
  const keys = [...(useQuery(keysQuery).data ?? []), ...(useQuery(peopleKeysQuery).data ?? [])];
  const keyName = (id: string) => keys.find((key) => key.id === id)?.name;
  const offered = ACTIONS.filter((option) => !(isOnlyProject && BETWEEN_PROJECTS.includes(option)));
  return (
    <SettingsPage>
      <Card flush>
        <div className="toolbar">
          <Dropdown
            aria-label="Action"
            none="All actions"
            options={offered.map((value) => ({ value, label: ACTION_LABELS[value] }))}
            value={action}
            onChange={(chosen) => chooseAction(chosen as Action)}
          />
        </div>
        <Loaded query={entries}>
          {({ items, total }) =>
            total ? (
              <div className="stacks-on-phone">
                <Table
                  label="Audit record"
                  rows={items}
                  rowKey={(_, position) => position}
                  columns={[
                    {
                      head: "Time",
                      classes: ["tight"],
                      cell: ({ time }) => <span className="muted">{formatDate(time)}</span>,
                    },
                    {
                      head: "Who",
                      cell: ({ key_name, by_job }) => (
                        <>
                          <bdi>{key_name}</bdi>
                          {by_job && <p className="hint">Through the job {by_job}</p>}
                        </>
                      ),
                    },
                    { head: "Action", cell: (entry) => ACTION_LABELS[entry.action as Action] ?? entry.action },
                    {
                      head: "Subject",
                      classes: ["text"],
                      cell: (entry) => (
                        <bdi>{(entry.action.startsWith("key.") && keyName(entry.subject)) || entry.subject}</bdi>
                      ),
                    },
                  ]}
                />
                <Pager paging={paging} total={total} />
              </div>
            ) : (
              <EmptyState icon={ScrollText} title="Nothing is recorded" />
            )
          }
        </Loaded>
      </Card>
    </SettingsPage>
  );
}
