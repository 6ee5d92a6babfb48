/** The fields that hold one value. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { corporaQuery, jobsQuery, modelsQuery, usableGlossariesQuery } from "../api/queries";
import { upload, useStopper } from "../api/upload";
import { labelOf, subjectOf } from "../jobs/facts";
import { languagesOf, references } from "../models/facts";
import { Field, Options, type ControlProps } from "../ui/Controls";
import { count, title } from "../ui/format";
import { Failure } from "../ui/States";
import { asValue, type Binding, type Of } from "./binding";
import { controlId, useMistakes } from "./form";
import type { Referent } from "./shapes";

const TRUE = /^(true|yes|on|1|t|y)$/i; // as the server reads it

interface InputProps extends ControlProps {
  value: string;
  onChange: (value: string) => void;
}

export function Scalar(props: {
  binding: Binding<Of<"text" | "boolean" | "choice">>;
  label: string;
  action?: ReactNode;
}) {
  const { path, shape, value, set } = props.binding;
  const fallback = asValue(shape.default) as string | undefined;
  const none = shape.required ? "Choose…" : shape.description?.includes("Automatic") ? "Automatic" : "None";

  function input(control: ControlProps) {
    const own = {
      ...control,
      value: typeof value === "string" ? value : "",
      onChange: (text: string) => set(text || (shape.required ? "" : undefined)),
    };
    if (shape.is === "text" && shape.refersTo === "file") return <FileInput {...own} />;
    if (shape.is === "text" && shape.refersTo) return <Reference {...own} to={shape.refersTo} none={none} />;
    if (shape.is === "text") {
      const placeholder = fallback ?? (none === "Automatic" ? none : undefined);
      return (
        <input
          {...own}
          {...{ placeholder }}
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          onChange={(e) => own.onChange(e.target.value)}
        />
      );
    }
    const name = (option: string) => (shape.is === "choice" ? title(option) : TRUE.test(option) ? "Yes" : "No");
    const options = (shape.is === "choice" ? shape.options : ["true", "false"]).map((option) => ({
      value: option,
      label: name(option),
    }));
    return (
      <Options
        {...own}
        options={options}
        none={shape.required && own.value ? undefined : fallback ? `Default: ${name(fallback)}` : none}
      />
    );
  }
  // A kind's own mistakes, and those between its settings, are reported at its section.
  const errors = useMistakes(path.replace(/\.kind$/, ""));
  return (
    <Field id={controlId(path)} label={props.label} hint={shape.description} errors={errors} action={props.action}>
      {input}
    </Field>
  );
}

function Reference({ to, ...input }: InputProps & { to: Referent; none: string }) {
  const corpora = useQuery({ ...corporaQuery, enabled: to === "corpus" });
  const models = useQuery({ ...modelsQuery, enabled: to === "model" });
  const attacks = useQuery({ ...jobsQuery({ kind: "attack", state: "succeeded" }), enabled: to === "attack" });
  const glossaries = useQuery({ ...usableGlossariesQuery, enabled: to === "glossary" });
  const glossaryNames = new Set(glossaries.data?.map((glossary) => glossary.name));
  const ready = corpora.data?.filter((corpus) => corpus.state === "ready") ?? [];
  const options = {
    corpus: ready.map((own) => ({
      value: own.name,
      label: `${own.name} (${languagesOf(own)}, ${count(own.size ?? 0)})`,
    })),
    model: references(models.data ?? []),
    attack: attacks.data?.items.map((job) => ({ value: job.id, label: `${labelOf(job)} (${subjectOf(job)})` })) ?? [],
    glossary: [...glossaryNames].map((name) => ({ value: name, label: name })),
    file: [],
  }[to];
  const query = { corpus: corpora, model: models, attack: attacks, glossary: glossaries, file: null }[to];
  const lacking = query?.isSuccess && !options.length;
  return <Options {...input} options={options} none={lacking ? `There is no ${to} yet` : input.none} />;
}

function FileInput({ value, onChange, ...control }: InputProps) {
  const [share, setShare] = useState(0);
  const stopper = useStopper();
  // The form may have changed while the file was on its way, and these callbacks are the latest.
  const sending = useMutation({
    mutationFn: (file: File) => upload(file, setShare, stopper.start()),
    onSuccess: ({ id }) => onChange(id),
  });
  if (value) {
    return (
      <div className="row apart">
        <input {...control} readOnly value={sending.data?.id === value ? sending.data.name : value} />
        <button type="button" className="link" onClick={() => onChange("")}>
          Remove the file
        </button>
      </div>
    );
  }
  return (
    <>
      <input
        {...control}
        type="file"
        disabled={sending.isPending}
        onChange={({ target }) => target.files?.[0] && sending.mutate(target.files[0])}
      />
      {sending.isPending && <progress aria-label="Upload" value={share} />}
      <Failure error={sending.error} />
    </>
  );
}
