/** The two steps by which a version comes to answer requests. */

import { Rocket } from "lucide-react";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import type { Gate } from "../api/results";
import type { Version } from "../api/types";
import { Confirm } from "../ui/Confirm";

/** A job says whether its version is served. */
const refreshBoth = () => Promise.all([refresh("models"), refresh("jobs")]);

export function Promotion({ name, version: own }: { name: string; version: Version }) {
  const { version, sealed, awaits_gate } = own;
  const heldBack = (own.gate as Gate | null)?.promoted === false;
  const promote = () =>
    answer(api.POST("/api/v1/models/{name}/promote", { params: { path: { name } }, body: { version } })).then(
      refreshBoth,
    );
  const label = (
    <>
      <Rocket />
      Promote
    </>
  );
  return (
    <Confirm label={label} question={`Serve version ${version} of ${name}?`} verb="Promote now" action={promote}>
      Every client of {name} gets it from its next request. You can roll back to any version that was served before.
      {!sealed && " Its job has not finished, so a better checkpoint of that job would replace it."}
      {(awaits_gate || heldBack) && " It has not passed its gate."}
    </Confirm>
  );
}

export function MakeDefault({ name }: { name: string }) {
  const choose = () =>
    answer(api.POST("/api/v1/models/{name}/default", { params: { path: { name } } })).then(refreshBoth);
  return (
    <Confirm label="Make default" question={`Make ${name} the default?`} verb="Make it the default" action={choose}>
      It will answer requests that give only its languages, as those of LibreTranslate's and DeepL's clients do.
    </Confirm>
  );
}
