import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartLine, ListChecks, Plus, SearchX } from "lucide-react";
import { Link } from "react-router";
import { jobsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import { KIND_NAMES } from "../kinds/table";
import { SearchBox, Select, Toggle } from "../ui/Controls";
import { toTitle } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { EmptyState, Loaded } from "../ui/States";
import { Pager } from "../ui/Table";
import { usePaging, useUrlChoice, useUrlParams, useUrlText } from "../ui/urlState";
import { comparedJobIds, compareLink } from "./job";
import { JobTable } from "./JobTable";
import { Workers } from "./Workers";

const STATE_FILTERS = ["", "running", "queued", "succeeded", "failed", "cancelled"] as const;
const KIND_FILTERS = ["", ...KIND_NAMES] as const;

/** The list of jobs with its filters, and the workers. */
export function JobsPage() {
  const [params, setParams] = useUrlParams();
  const [typed, setTyped, search] = useUrlText("search", "search", { page: null });
  const [state, chooseState] = useUrlChoice("state", STATE_FILTERS, "page");
  const [kind, chooseKind] = useUrlChoice("kind", KIND_FILTERS, "page");
  const paging = usePaging(20);
  const children = params.has("children");
  const selected = comparedJobIds(params);
  const mayTrain = useAllows("train");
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
  const addCorpusLink = mayTrain && (
    <Link className="button" to="/corpora">
      Add a corpus
    </Link>
  );
  const emptyState = Object.values(filter).some(Boolean) ? (
    <EmptyState icon={SearchX} title="No job matches">
      Try another search, or fewer filters.
    </EmptyState>
  ) : (
    <EmptyState icon={ListChecks} title="No jobs yet" action={addCorpusLink}>
      Add a corpus of translated sentences, then train a model on it.
    </EmptyState>
  );
  return (
    <Page title="Jobs" actions={actions}>
      <Card flush>
        <div className="toolbar">
          <SearchBox label="Search by name or id" value={typed} onChange={setTyped} />
          <Select
            label="State"
            options={STATE_FILTERS}
            value={state}
            onChange={chooseState}
            labelOf={(option) => toTitle(option || "all states")}
          />
          <Select
            label="Kind"
            options={KIND_FILTERS}
            value={kind}
            onChange={chooseKind}
            labelOf={(option) => toTitle(option || "all kinds")}
          />
          <Toggle checked={children} onChange={(on) => setParams({ children: on ? 1 : null, page: null })}>
            With trials and checks
          </Toggle>
        </div>
        <Loaded query={jobs}>
          {({ items, total }) =>
            total ? (
              <>
                <JobTable
                  jobs={items}
                  selection={{ ids: selected, onChange: (ids) => setParams({ jobs: ids.join("_") }) }}
                />
                <Pager paging={paging} total={total} />
              </>
            ) : (
              emptyState
            )
          }
        </Loaded>
      </Card>
      <Workers />
    </Page>
  );
}
