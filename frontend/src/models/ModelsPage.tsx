import { useQuery } from "@tanstack/react-query";
import { Boxes, Import, SearchX } from "lucide-react";
import { Link } from "react-router";
import { modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Model } from "../api/types";
import { newJobLink, starter } from "../recipes/link";
import { SearchBox } from "../ui/Controls";
import { Badge } from "../ui/Figures";
import { count, date } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Pager, Table } from "../ui/Table";
import { usePage, useTyped } from "../ui/view";
import { languagesOf, scoreOf, servedOf } from "./facts";

export function ModelsPage() {
  const mayTrain = useAllows("train");
  const [typed, type, search] = useTyped("search", "search", { page: null });
  const paging = usePage(50);
  const importing = mayTrain && (
    <Link className="button" to={newJobLink(starter("import"))}>
      <Import />
      Import a model
    </Link>
  );
  const training = mayTrain && (
    <Link className="button primary" to="/jobs/new">
      Train a model
    </Link>
  );

  function list(models: Model[]) {
    if (!models.length) {
      return (
        <Empty icon={Boxes} title="No models yet" action={training}>
          Train one on your own corpus, or import one.
        </Empty>
      );
    }
    const found = models.filter((model) => model.name.toLowerCase().includes(search.trim().toLowerCase()));
    return (
      <>
        <div className="toolbar">
          <SearchBox label="Search by name" value={typed} onChange={type} />
        </div>
        {found.length ? (
          <Models models={found.slice(paging.offset, paging.offset + paging.limit)} />
        ) : (
          <Empty icon={SearchX} title="No model matches" />
        )}
        <Pager paging={paging} total={found.length} />
      </>
    );
  }
  return (
    <Page
      title="Models"
      about="Each job adds a version. One version answers under the model's name."
      actions={importing}
    >
      <Card flush>
        <Loaded query={useQuery(modelsQuery)}>{list}</Loaded>
      </Card>
    </Page>
  );
}

function Models({ models }: { models: Model[] }) {
  const name = (model: Model) => (
    <>
      <Link className="name" to={`/models/${model.name}`}>
        {model.name}
      </Link>
      <p className="hint">
        {languagesOf(servedOf(model) ?? model.versions.at(-1))}
        {model.default && ", the default"}
      </p>
    </>
  );
  const score = (model: Model) => {
    const served = servedOf(model);
    return (
      <>
        {scoreOf(served)}
        {served?.validation && <p className="hint">On {served.validation.description}</p>}
      </>
    );
  };
  return (
    <Table
      label="Models"
      rows={models}
      rowKey={(model) => model.name}
      columns={[
        { head: "Model", cell: name },
        {
          head: "Served",
          cell: ({ served_version }) =>
            served_version ? <Badge tone="good">Version {served_version}</Badge> : <Badge>Not yet</Badge>,
        },
        { head: "Score in its own validation", cell: score },
        { head: "Versions", as: ["number", "minor"], cell: (model) => count(model.versions.length) },
        {
          head: "Latest",
          as: ["minor", "tight"],
          cell: (model) => <span className="muted">{date(model.versions.at(-1)!.created_at)}</span>,
        },
      ]}
    />
  );
}
