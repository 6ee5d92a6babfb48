import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, ApiError, unwrap } from "../api/client";
import type { FieldError } from "../api/types";
import { textAt } from "../jobs/job";
import { KIND_NAMES, kindOf, starterRecipe } from "../kinds/table";
import { Collapsible, CopyButton, RadioGroup } from "../ui/Controls";
import { Card, Page } from "../ui/Page";
import { ErrorNotice, Loaded } from "../ui/States";
import { Message } from "../ui/Text";
import { useUrlText } from "../ui/urlState";
import { bindField, bindPath, controlId, FormContext, isWithin, type Binding } from "./binding";
import { AnyField, Members } from "./Fields";
import { fieldTypeOf, IMAGE_RECIPE, type GroupType, type Schema } from "./fieldTypes";
import { HintsSection } from "./HintsSection";
import { parseRecipe, toYaml, updateYaml, type Mapping } from "./recipeYaml";
import { GateSection, HardeningNotice } from "./TuningSections";

const FIRST_TEXT = toYaml(starterRecipe("train"));

/** The fields that the form never shows. The kind is chosen above it, and a sweep's trials take its name and no gate. */
const NEVER_SHOWN = ["kind", "recipe.name", "recipe.gate"];

type RecipeTypes = Record<string, GroupType>;

/** Fetches the fields of each kind of recipe from the API's OpenAPI document. */
async function fetchRecipeTypes(): Promise<RecipeTypes> {
  const response = await fetch("/openapi.json");
  if (!response.ok) throw new ApiError(response.status);
  const { schemas } = ((await response.json()) as { components: { schemas: Record<string, Schema> } }).components;
  const recipeType = fieldTypeOf(schemas.Recipe!, schemas);
  return recipeType.is === "variants" ? recipeType.byTag : {};
}

/** Returns the kinds of job that the service has, the usual ones first. */
function kindsIn(byKind: RecipeTypes): string[] {
  return [...new Set([...KIND_NAMES, ...Object.keys(byKind)])].filter(
    (kind) => kind in byKind && kind !== IMAGE_RECIPE,
  );
}

/** Returns the fields for a recipe. One that trains a family for images has other fields than one for text. */
function typeOfRecipe(recipe: Mapping, kind: string, byKind: RecipeTypes): GroupType {
  const { imageRecipe } = kindOf({ kind });
  const forImages = imageRecipe ? byKind[imageRecipe] : undefined;
  const models = forImages?.fields.model;
  const family = textAt(recipe, "model.family") ?? "";
  const isForImages = models?.is === "variants" && Object.hasOwn(models.byTag, family);
  if (!forImages || !isForImages) return byKind[kind]!;
  return { ...forImages, fields: { ...forImages.fields, model: { ...models.byTag[family]!, required: true } } };
}

/** Returns the request options that send a recipe's text as it stands, so the server reads just what the user sees. */
const asYaml = (text: string) => ({
  body: text as never,
  bodySerializer: () => text,
  headers: { "Content-Type": "application/yaml" },
});

/** Whether an error only says that a field is empty. */
const isAboutEmptyField = ({ message }: FieldError) => /^Field required|; got ''\.$/.test(message);

/** The form that starts a job. It is made from the API's schema, and edits the recipe's YAML, which is beside it. */
export function NewJobPage() {
  const recipeTypes = useQuery({ queryKey: ["recipe types"], queryFn: fetchRecipeTypes, staleTime: Infinity });
  return (
    <Page title="New job" parent={{ to: "/jobs", label: "Jobs" }}>
      <Loaded query={recipeTypes}>{(byKind) => <RecipeEditor byKind={byKind} />}</Loaded>
    </Page>
  );
}

function RecipeEditor({ byKind }: { byKind: RecipeTypes }) {
  const navigate = useNavigate();
  const [typed, setText, settled] = useUrlText("recipe", "hash");
  const text = typed || FIRST_TEXT;
  const checkedText = settled || FIRST_TEXT;
  const [hasTriedToStart, setHasTriedToStart] = useState(false);
  const [drafts, setDrafts] = useState<Record<string, string>>({}); // the text last typed for each kind

  // While the YAML is half typed, the form rests on the last that could be read.
  const parsed = parseRecipe(text);
  const [readableText, setReadableText] = useState("{}");
  if (!(parsed instanceof Error) && readableText !== text) setReadableText(text);
  const recipe = parseRecipe(readableText) as Mapping;
  const kinds = kindsIn(byKind);
  const kind = kinds.find((name) => name === recipe.kind);

  const check = useQuery({
    queryKey: ["check", checkedText],
    queryFn: () => unwrap(api.POST("/api/v1/jobs/check", asYaml(checkedText))),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const startMutation = useMutation({
    async mutationFn() {
      setHasTriedToStart(true);
      const { errors } = await unwrap(api.POST("/api/v1/jobs/check", asYaml(text)));
      if (errors.length) return void check.refetch();
      const job = await unwrap(api.POST("/api/v1/jobs", asYaml(text)));
      await navigate(`/jobs/${job.id}`);
    },
  });
  // A field that is merely empty is no error until the user has tried to start.
  const showsMissing = hasTriedToStart || !kind;
  const errors = (check.data?.errors ?? [])
    .filter((error) => showsMissing || !isAboutEmptyField(error))
    .map((error) => (isAboutEmptyField(error) ? { ...error, message: "This is required." } : error));

  function chooseKind(next: string) {
    const lacksOnlyKind = !kind && !(parsed instanceof Error);
    if (lacksOnlyKind) return setText(updateYaml(text, { ...parsed, kind: next }));
    setDrafts({ ...drafts, [kind ?? next]: text });
    setHasTriedToStart(false);
    setText(drafts[next] ?? toYaml(starterRecipe(next)));
  }
  const bindRoot = (kind: string): Binding => ({
    path: "",
    type: { ...typeOfRecipe(recipe, kind, byKind), required: true },
    value: recipe,
    set: (changed) => setText(updateYaml(text, changed as Mapping)),
  });
  return (
    // This is no <form>, in which Enter would start a job that is half set up.
    <div className="stack">
      <RadioGroup look="tabs" label="Kind of job" options={kinds} value={kind!} onChange={chooseKind} />
      <div className="editor">
        <Card>
          <div className="stack">
            <fieldset className="stack" disabled={parsed instanceof Error}>
              {kind && <RecipeFields key={kind} kind={kind} root={bindRoot(kind)} errors={errors} />}
            </fieldset>
            <ErrorSummary errors={parsed instanceof Error ? [{ field: "", message: parsed.message }] : errors} />
            <ErrorNotice error={startMutation.error ?? check.error} />
            <div className="row">
              <button className="primary" disabled={startMutation.isPending} onClick={() => startMutation.mutate()}>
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
            onChange={(event) => setText(event.target.value || "\n")}
          />
        </Card>
      </div>
    </div>
  );
}

/** The fields for one kind of recipe: the main ones, the gate, the hardening and the hints, and then all others. */
function RecipeFields({ kind, root, errors }: { kind: string; root: Binding; errors: FieldError[] }) {
  const { mainFields, suggestsGate } = kindOf({ kind });
  const gate = bindField(root, "gate");
  const harden = bindField(root, "harden");
  const hints = bindField(root, "hints");
  const shown = [...Object.keys(mainFields), "gate", "harden", "hints"];
  const isShown = (field: string) => shown.some((path) => isWithin(field, path) || isWithin(path, field));
  return (
    <>
      {harden?.value != null ? (
        <HardeningNotice root={root} />
      ) : (
        <p className="muted">
          <Message text={root.type.description ?? ""} />
        </p>
      )}
      <FormContext value={{ errors, shownElsewhere: [] }}>
        <div className="fields">
          {Object.entries(mainFields).map(([path, label]) => {
            const binding = bindPath(root, path);
            return binding && <AnyField key={path} {...{ binding, label }} />;
          })}
        </div>
        {gate && (
          <GateSection
            binding={gate}
            startsOpen={suggestsGate}
            isImplied={Boolean(textAt(root.value, "data.memory"))}
          />
        )}
        {harden && <AnyField binding={harden} label="Hardening" />}
        {hints && <HintsSection binding={hints} />}
      </FormContext>
      <FormContext value={{ errors, shownElsewhere: [...shown, ...NEVER_SHOWN] }}>
        <Collapsible summary="Advanced settings" hasErrors={errors.some(({ field }) => field && !isShown(field))}>
          <Members binding={root} />
        </Collapsible>
      </FormContext>
    </>
  );
}

/** Lists all errors once more, because some belong to no one field, or to one that is folded away. */
function ErrorSummary({ errors }: { errors: FieldError[] }) {
  if (!errors.length) return null;
  return (
    <ul className="notice bad summary" aria-label="Errors" aria-live="polite">
      {errors.map(({ field, message }, n) => (
        <li key={n}>
          {field && (
            <button type="button" className="link" onClick={() => document.getElementById(controlId(field))?.focus()}>
              {field}
            </button>
          )}{" "}
          <Message text={message} />
        </li>
      ))}
    </ul>
  );
}
