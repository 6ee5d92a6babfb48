import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartLine, ListChecks, Plus, SearchX } from "lucide-react";
import { Link } from "react-router";
import { jobsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import { compareLink, comparedIn } from "../compare/link";
import { SearchBox, Select, Toggle } from "../ui/Controls";
import { title } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Pager } from "../ui/Table";
import { useChoice, usePage, useTyped, useView } from "../ui/view";
import { KINDS } from "./facts";
import { JobTable } from "./JobTable";
import { Workers } from "./Workers";

const STATE_FILTERS = ["", "running", "queued", "succeeded", "failed", "cancelled"] as const;
const KIND_FILTERS = ["", ...KINDS] as const;

export function JobsPage() {
  const [params, change] = useView();
  const [typed, type, search] = useTyped("search", "search", { page: null });
  const [state, chooseState] = useChoice("state", STATE_FILTERS, "page");
  const [kind, chooseKind] = useChoice("kind", KIND_FILTERS, "page");
  const paging = usePage(20);
  const [children, selected, mayTrain] = [params.has("children"), comparedIn(params), useAllows("train")];
  const filter = { search: search.trim() || undefined, state: state || undefined, kind: kind || undefined };
  const jobs = useQuery({
    ...jobsQuery({ ...filter, children, limit: paging.limit, offset: paging.offset }),
    placeholderData: keepPreviousData,
  });

  const actions = (
    <>
      {selected.length > 0 && (
        <Link className="button" to={compareLink(selected)}>
          <ChartLine />
          Compare {selected.length}
        </Link>
      )}
      {mayTrain && (
        <Link className="button primary" to="/jobs/new">
          <Plus />
          New job
        </Link>
      )}
    </>
  );
  const start = mayTrain && (
    <Link className="button" to="/corpora">
      Add a corpus
    </Link>
  );
  const nothing = Object.values(filter).some(Boolean) ? (
    <Empty icon={SearchX} title="No job matches">
      Try another search, or fewer filters.
    </Empty>
  ) : (
    <Empty icon={ListChecks} title="No jobs yet" action={start}>
      Add a corpus of translated sentences, then train a model on it.
    </Empty>
  );
  return (
    <Page title="Jobs" actions={actions}>
      <Card flush>
        <div className="toolbar">
          <SearchBox label="Search by name or id" value={typed} onChange={type} />
          <Select
            label="State"
            options={STATE_FILTERS}
            value={state}
            onChange={chooseState}
            name={(s) => title(s || "all states")}
          />
          <Select
            label="Kind"
            options={KIND_FILTERS}
            value={kind}
            onChange={chooseKind}
            name={(k) => title(k || "all kinds")}
          />
          <Toggle checked={children} onChange={(on) => change({ children: on ? 1 : null, page: null })}>
            With trials and checks
          </Toggle>
        </div>
        <Loaded query={jobs}>
          {({ items, total }) =>
            total ? (
              <>
                <JobTable
                  jobs={items}
                  selection={{ ids: selected, onChange: (ids) => change({ jobs: ids.join("_") }) }}
                />
                <Pager paging={paging} total={total} />
              </>
            ) : (
              nothing
            )
          }
        </Loaded>
      </Card>
      <Workers />
    </Page>
  );
}
