/** The operator's buttons that create, limit and delete a project. */

import { Plus } from "lucide-react";
import { useState } from "react";
import { queryClient, refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { basePath, DEFAULT_PROJECT, projectUrl } from "../api/project";
import { sessionQuery, useSession } from "../api/session";
import type { Project } from "../api/types";
import { ConfirmButton } from "../ui/Confirm";
import { TextField } from "../ui/Controls";
import { useLimitFields } from "../ui/LimitFields";
import { PROJECT_LIMITS } from "./shares";

const LIST_PATH = "/settings/projects";

/** Refetches the projects, and also the session, whose projects the switcher lists. */
const refreshProjects = () => Promise.all([refresh("projects"), queryClient.invalidateQueries(sessionQuery)]);

export function NewProjectButton() {
  const session = useSession();
  const [name, setName] = useState("");
  const limits = useLimitFields(PROJECT_LIMITS);
  async function create() {
    await unwrap(api.POST("/api/v1/projects", { body: { name: name.trim(), ...limits.changes() } }));
    if (basePath()) await refreshProjects();
    else location.assign(projectUrl(session.project, LIST_PATH)); // from now on, addresses name their project
  }
  function reset() {
    setName("");
    limits.reset();
  }
  const label = (
    <>
      <Plus />
      New project
    </>
  );
  const fields = (
    <>
      <TextField label="Name" hint="It never changes." value={name} onChange={setName} />
      {limits.fields}
    </>
  );
  return (
    <ConfirmButton
      label={label}
      question="Create a project"
      confirmLabel="Create project"
      canConfirm={name.trim() !== ""}
      action={create}
      fields={fields}
      onClose={reset}
    >
      A project has its own corpora, jobs, models, keys and members, and shares the workers with the others.
    </ConfirmButton>
  );
}

export function EditProjectLimits({ project, label = "Limits" }: { project: Project; label?: string }) {
  const { name } = project;
  const isOnlyProject = useSession().is_only_project;
  const limits = useLimitFields(PROJECT_LIMITS, project);
  async function save() {
    await unwrap(api.PATCH("/api/v1/projects/{name}", { params: { path: { name } }, body: limits.changes() }));
    await refresh("projects");
  }
  return (
    <ConfirmButton
      label={label}
      question={isOnlyProject ? "Limit this installation" : `Limit “${name}”`}
      confirmLabel="Save"
      action={save}
      fields={limits.fields}
      onClose={limits.reset}
    >
      Jobs wait for GPUs beyond the limit. Uploads and translations beyond theirs are refused. Months are in UTC.
    </ConfirmButton>
  );
}

/** A button that deletes a project once its name has been typed. */
export function DeleteProjectButton({ name }: { name: string }) {
  const session = useSession();
  const [typed, setTyped] = useState("");
  async function remove() {
    await unwrap(api.DELETE("/api/v1/projects/{name}", { params: { path: { name } } }));
    if (session.projects.length === 2) location.assign("/settings");
    else if (name === session.project) location.assign(projectUrl(DEFAULT_PROJECT, LIST_PATH));
    else await refreshProjects();
  }
  return (
    <ConfirmButton
      label="Delete"
      question={`Delete the project “${name}”?`}
      confirmLabel="Delete for good"
      danger
      canConfirm={typed.trim() === name}
      action={remove}
      fields={<TextField label="Type its name to confirm" value={typed} onChange={setTyped} />}
      onClose={() => setTyped("")}
    >
      All its corpora, jobs, models, memories, glossaries, documents, keys and members are deleted, and the models that
      it has lent are taken back. This cannot be undone.
    </ConfirmButton>
  );
}
