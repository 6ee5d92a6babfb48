import { useQuery } from "@tanstack/react-query";
import { Rocket } from "lucide-react";
import { Fragment } from "react";
import { Link } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { modelsQuery } from "../api/queries";
import type { Gate } from "../api/results";
import { useAllows } from "../api/session";
import type { Model, Version } from "../api/types";
import { reasonOf } from "../jobs/facts";
import { Confirm } from "../ui/Confirm";
import { Delete } from "../ui/Delete";
import { Badge } from "../ui/Figures";
import { date } from "../ui/format";
import { Card } from "../ui/Page";
import { lineage, nameIn, scoreOf } from "./facts";
import { ExportLink, ModelLinks } from "./ModelLinks";

export function Versions({ model }: { model: Model }) {
  return (
    <Card
      title="Versions"
      about="Each score is from its own job's validation. To compare versions, evaluate them."
      flush
    >
      <ul className="entries">
        {model.versions.toReversed().map((version) => (
          <Entry key={version.version} model={model} version={version} />
        ))}
      </ul>
    </Card>
  );
}

function Entry({ model, version }: { model: Model; version: Version }) {
  const reference = `${model.name}:${version.version}`;
  const bases = lineage(version, useQuery(modelsQuery).data ?? []);
  const [served, mayTrain] = [version.version === model.served_version, useAllows("train")];
  const path = { name: model.name, version: version.version };
  const remove = () => answer(api.DELETE("/api/v1/models/{name}/versions/{version}", { params: { path } }));
  const gate = version.gate as Gate | null;
  return (
    <li aria-label={`Version ${version.version}`}>
      <div className="row apart">
        <div>
          <div className="row">
            <Link className="name" to={`/jobs/${version.job}`}>
              Version {version.version}
            </Link>
            {version.score !== null && <span>{scoreOf(version)}</span>}
            {served && <Badge tone="good">Served</Badge>}
            {!version.sealed && <Badge tone="warn">{version.checkpoint ? "Unfinished" : "No checkpoint"}</Badge>}
          </div>
          <p className="hint">
            {date(version.created_at)}
            {bases.length > 0 && " · "}
            {bases.map((base) => (
              <Fragment key={base}>
                <Link to={`/models/${nameIn(base)}`}>{base}</Link> →{" "}
              </Fragment>
            ))}
            {bases.length > 0 && reference}
          </p>
        </div>
        {version.checkpoint && (
          <div className="row quiet">
            {mayTrain && !served && <Promotion model={model} version={version} />}
            <ModelLinks model={reference} />
            <ExportLink model={reference} />
            {mayTrain && !served && (
              <Delete what={reference} request={remove}>
                Its checkpoints go. Its job keeps its curves and its log.
              </Delete>
            )}
          </div>
        )}
      </div>
      {gate && (
        <p className="hint">
          <b>{gate.promoted ? "Passed its gate." : "Held back by its gate."}</b> {reasonOf(gate)}
        </p>
      )}
    </li>
  );
}

function Promotion({ model: { name }, version: { version, sealed } }: { model: Model; version: Version }) {
  const promote = () =>
    answer(api.POST("/api/v1/models/{name}/promote", { params: { path: { name } }, body: { version } })).then(() =>
      refresh("models"),
    );
  const label = (
    <>
      <Rocket />
      Promote
    </>
  );
  return (
    <Confirm label={label} question={`Serve version ${version} of ${name}?`} verb="Promote now" action={promote}>
      Every client of {name} gets it from its next request. You can roll this back.
      {!sealed && " Its job has not finished, so a better checkpoint of that job would replace it."}
    </Confirm>
  );
}
