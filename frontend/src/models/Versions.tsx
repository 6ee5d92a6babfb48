import { useQuery } from "@tanstack/react-query";
import { Fragment } from "react";
import { Link } from "react-router";
import { answer, api } from "../api/client";
import { modelsQuery } from "../api/queries";
import type { Gate } from "../api/results";
import { useAllows } from "../api/session";
import type { Model, Version } from "../api/types";
import { Delete } from "../ui/Delete";
import { Badge } from "../ui/Figures";
import { count, date } from "../ui/format";
import { Card } from "../ui/Page";
import { lineage, nameIn, scoreOf } from "./facts";
import { GateVerdict } from "./GateVerdict";
import { ExportLink, ModelLinks } from "./ModelLinks";
import { Promotion } from "./serving";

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
            {version.awaits_gate && <Badge tone="warn">Not judged by its gate</Badge>}
          </div>
          {version.validation && <p className="hint">{measurement(version, model)}</p>}
          <p className="hint">
            {date(version.created_at)}
            {version.picked && ` · Picked at update ${count(version.step ?? 0)}`}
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
            {mayTrain && !served && <Promotion name={model.name} version={version} />}
            <ModelLinks model={reference} />
            <ExportLink model={reference} />
            {mayTrain && !served && (
              <Delete what={reference} request={remove}>
                Its checkpoints go, unless another version needs them. Its job keeps its curves and its log.
              </Delete>
            )}
          </div>
        )}
      </div>
      {gate && <GateVerdict gate={gate} />}
    </li>
  );
}

/** What the score was measured on, and which other versions' scores it can be held against. */
function measurement({ validation, comparable_with }: Version, model: Model): string {
  const measured = `Measured on ${validation?.description}.`;
  if (comparable_with.length) return `${measured} It compares with version ${comparable_with.join(", ")}.`;
  const scored = model.versions.filter((own) => own.validation);
  return scored.length > 1 ? `${measured} It compares with no other version's score.` : measured;
}
