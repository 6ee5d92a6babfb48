import { useQuery } from "@tanstack/react-query";
import { ClipboardCheck, Undo2 } from "lucide-react";
import { Link, useParams } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { jobsQuery, modelQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Model } from "../api/types";
import { JobTable } from "../jobs/JobTable";
import { newJobLink, starter } from "../recipes/link";
import { Confirm } from "../ui/Confirm";
import { Delete } from "../ui/Delete";
import { Card, Page } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Pager } from "../ui/Table";
import { usePage } from "../ui/view";
import { languagesOf, servedOf, translates } from "./facts";
import { MakeDefault } from "./serving";
import { Versions } from "./Versions";

export function ModelPage() {
  const name = useParams().name!;
  const query = useQuery(modelQuery(name));
  const [model, mayTrain] = [query.data, useAllows("train")];
  const served = model && servedOf(model);
  const remove = () => answer(api.DELETE("/api/v1/models/{name}", { params: { path: { name } } }));
  return (
    <Page
      title={name}
      parent={{ to: "/models", label: "Models" }}
      about={
        served
          ? `${languagesOf(served)} · Version ${served.version} answers under this name${model.default ? ", and for requests that give only its languages" : ""}.`
          : model && "No version is served yet."
      }
      actions={
        model &&
        mayTrain && (
          <>
            {served && <Actions model={model} />}
            <Delete what={`${name} with all its versions`} request={remove} leaveFor="/models">
              Requests that name it are refused from then on. Its jobs keep their curves and logs.
            </Delete>
          </>
        )
      }
    >
      <Loaded query={query}>
        {(model) => (
          <>
            <Versions model={model} />
            <Reports
              model={name}
              kind="evaluate"
              title="Evaluations"
              none="None yet. An evaluation tests whether one version is really better."
            />
            <Reports
              model={name}
              kind="attack"
              title="Attacks"
              none="None yet. An attack finds the small changes that break a translation."
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Actions({ model }: { model: Model }) {
  const { name, served_version, rollback_version } = model;
  const served = servedOf(model);
  const latest = model.versions.findLast((own) => own.checkpoint && own.version !== served_version);
  const models = [served_version, latest?.version].flatMap((version) => (version ? `${name}:${version}` : []));
  const rollBack = () =>
    answer(api.POST("/api/v1/models/{name}/rollback", { params: { path: { name } } })).then(() => refresh("models"));
  return (
    <>
      {!model.default && translates(served) && !served?.fields.length && <MakeDefault name={name} />}
      {rollback_version && (
        <Confirm
          label={
            <>
              <Undo2 />
              Roll back
            </>
          }
          question={`Serve version ${rollback_version} again?`}
          verb="Roll back now"
          action={rollBack}
        >
          This undoes the last promotion. Every client of {name} gets that version from its next request.
        </Confirm>
      )}
      {translates(served) && (
        <Link
          className="button primary"
          to={newJobLink(starter("evaluate", { name: `${name.slice(0, 53)}-evaluation`, models }))}
        >
          <ClipboardCheck />
          Evaluate
        </Link>
      )}
    </>
  );
}

function Reports({ model, kind, title, none }: { model: string; kind: string; title: string; none: string }) {
  const paging = usePage(10, kind);
  const query = useQuery(jobsQuery({ model, kind, limit: paging.limit, offset: paging.offset }));
  return (
    <Card title={title} flush={query.data?.total !== 0}>
      <Loaded query={query}>
        {({ items, total }) =>
          total ? (
            <>
              <JobTable jobs={items} />
              <Pager paging={paging} total={total} label={`Pages of ${title.toLowerCase()}`} />
            </>
          ) : (
            <p className="muted">{none}</p>
          )
        }
      </Loaded>
    </Card>
  );
}
