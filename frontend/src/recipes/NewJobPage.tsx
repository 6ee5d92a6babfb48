import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { answer, api, ApiError } from "../api/client";
import type { JobKind, FieldError } from "../api/types";
import { imageFamily } from "../images/facts";
import { KINDS } from "../jobs/facts";
import { CopyButton, Segments } from "../ui/Controls";
import { Card, Page } from "../ui/Page";
import { Failure, Loaded } from "../ui/States";
import { Prose } from "../ui/Text";
import { useTyped } from "../ui/view";
import { focus, focusOn, type Binding } from "./binding";
import { read, toYaml, write, type Mapping } from "./document";
import { AnyField, Fold, Members } from "./Fields";
import { controlId, FormContext, NEVER_SHOWN, SHORT } from "./form";
import { Gate } from "./Gate";
import { HardeningNotice } from "./Hardening";
import { starter } from "./link";
import { shapeOf, type Group, type Schema } from "./shapes";

async function recipeShapes(): Promise<Record<string, Group>> {
  const response = await fetch("/openapi.json");
  if (!response.ok) throw new ApiError(response.status);
  const { schemas } = ((await response.json()) as { components: { schemas: Record<string, Schema> } }).components;
  const shape = shapeOf(schemas.Recipe!, schemas);
  return shape.is === "variants" ? shape.byKind : {};
}

/** A recipe for images has fields of its own, and so has each family's model. */
function shapeFor(recipe: Mapping, kind: JobKind, byKind: Record<string, Group>): Group {
  const [family, images] = [imageFamily(recipe), byKind.images];
  if (!family || images?.fields.model?.is !== "variants") return byKind[kind]!;
  return { ...images, fields: { ...images.fields, model: { ...images.fields.model.byKind[family]!, required: true } } };
}

/** The text goes as it stands, so the server reads just what the user sees. */
const asYaml = (text: string) => ({
  body: text as never,
  bodySerializer: () => text,
  headers: { "Content-Type": "application/yaml" },
});

/** A field that is merely empty is no mistake until the user has tried to start. */
const isLack = ({ message }: FieldError) => /^Field required|; got ''\.$/.test(message);

export function NewJobPage() {
  const shapes = useQuery({ queryKey: ["shapes"], queryFn: recipeShapes, staleTime: Infinity });
  return (
    <Page title="New job" parent={{ to: "/jobs", label: "Jobs" }}>
      <Loaded query={shapes}>{(byKind) => <Editor byKind={byKind} />}</Loaded>
    </Page>
  );
}

function Editor({ byKind }: { byKind: Record<string, Group> }) {
  const navigate = useNavigate();
  const [typed, type, settled] = useTyped("recipe", "hash");
  const [text, checked] = [typed, settled].map((own) => own || toYaml(starter("train"))) as [string, string];
  const [tried, setTried] = useState(false);
  const [drafts, setDrafts] = useState<Partial<Record<JobKind, string>>>({});

  // While the YAML is half typed, the form rests on the last that could be read.
  const parsed = read(text);
  const [readable, setReadable] = useState("{}");
  if (!(parsed instanceof Error) && readable !== text) setReadable(text);
  const recipe = read(readable) as Mapping;
  const kind = KINDS.find((own) => own === recipe.kind);

  const check = useQuery({
    queryKey: ["check", checked],
    queryFn: () => answer(api.POST("/api/v1/jobs/check", asYaml(checked))),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const starting = useMutation({
    async mutationFn() {
      setTried(true);
      if ((await answer(api.POST("/api/v1/jobs/check", asYaml(text)))).errors.length) return void check.refetch();
      const job = await answer(api.POST("/api/v1/jobs", asYaml(text)));
      await navigate(`/jobs/${job.id}`);
    },
  });
  const mistakes = (check.data?.errors ?? []).flatMap((own) =>
    !isLack(own) ? own : tried || !kind ? { ...own, message: "This is required." } : [],
  );

  function chooseKind(next: JobKind) {
    if (!kind && !(parsed instanceof Error)) return type(write(text, { ...parsed, kind: next })); // it lacked only that
    setDrafts({ ...drafts, [kind ?? next]: text });
    setTried(false);
    type(drafts[next] ?? toYaml(starter(next)));
  }
  const root: Binding | undefined = kind && {
    path: "",
    shape: { ...shapeFor(recipe, kind, byKind), required: true },
    value: recipe,
    set: (changed) => type(write(text, changed as Mapping)),
  };
  return (
    // Not a form, in which Enter would start a job that is half set up.
    <div className="stack">
      <Segments look="tabs" label="Kind of job" options={KINDS} value={kind!} onChange={chooseKind} />
      <div className="editor">
        <Card>
          <div className="stack">
            <fieldset className="stack" disabled={parsed instanceof Error}>
              {kind && root && <Form key={kind} {...{ kind, root, mistakes }} />}
            </fieldset>
            <Summary mistakes={parsed instanceof Error ? [{ field: "", message: parsed.message }] : mistakes} />
            <Failure error={starting.error ?? check.error} />
            <div className="row">
              <button className="primary" disabled={starting.isPending} onClick={() => starting.mutate()}>
                Start job
              </button>
            </div>
          </div>
        </Card>
        <Card title="Recipe" about="The same job as YAML. Edit either." actions={<CopyButton text={text} />}>
          <textarea
            className="code"
            aria-label="Recipe as YAML"
            rows={Math.min(Math.max(text.split("\n").length + 1, 12), 32)}
            wrap="off"
            spellCheck={false}
            autoCapitalize="off"
            value={text}
            onChange={(event) => type(event.target.value || "\n")}
          />
        </Card>
      </div>
    </div>
  );
}

function Form({ kind, root, mistakes }: { kind: JobKind; root: Binding; mistakes: FieldError[] }) {
  const short = Object.keys(SHORT[kind]);
  const [gate, harden] = [focus(root, "gate"), focus(root, "harden")];
  const shown = [...short, "gate", "harden"];
  const isShown = (field: string) =>
    shown.some((path) => `${field}.`.startsWith(`${path}.`) || path.startsWith(`${field}.`));
  return (
    <>
      {harden?.value != null ? (
        <HardeningNotice root={root} />
      ) : (
        <p className="muted">
          <Prose text={root.shape.description ?? ""} />
        </p>
      )}
      <FormContext value={{ mistakes, elsewhere: [] }}>
        <div className="fields">
          {Object.entries(SHORT[kind]).map(([path, label]) => {
            const binding = focusOn(root, path);
            return binding && <AnyField key={path} {...{ binding, label }} />;
          })}
        </div>
        {gate && <Gate binding={gate} startsOpen={kind === "tune"} />}
        {harden && <AnyField binding={harden} label="Hardening" />}
      </FormContext>
      <FormContext value={{ mistakes, elsewhere: [...shown, ...NEVER_SHOWN] }}>
        <Fold summary="Advanced settings" faulty={mistakes.some(({ field }) => field && !isShown(field))}>
          <Members binding={root} />
        </Fold>
      </FormContext>
    </>
  );
}

/** Every mistake once more, because some belong to no one field, or to one that is folded away. */
function Summary({ mistakes }: { mistakes: FieldError[] }) {
  if (!mistakes.length) return null;
  return (
    <ul className="notice bad summary" aria-label="Mistakes" aria-live="polite">
      {mistakes.map(({ field, message }, n) => (
        <li key={n}>
          {field && (
            <button type="button" className="link" onClick={() => document.getElementById(controlId(field))?.focus()}>
              {field}
            </button>
          )}{" "}
          <Prose text={message} />
        </li>
      ))}
    </ul>
  );
}
