/** The fields of the job form that hold one value. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { corporaQuery, jobsQuery, memoriesQuery, usableGlossariesQuery } from "../api/queries";
import { uploadFile, useUploadAborter } from "../api/upload";
import { describeSubject, jobLabel } from "../jobs/job";
import { memoryOptions } from "../memories/memory";
import { describeLanguages, referenceOptions } from "../models/model";
import { useUsableModels } from "../models/usableModels";
import { Dropdown, Field, type ControlProps } from "../ui/Controls";
import { formatCount, toTitle } from "../ui/format";
import { ErrorNotice } from "../ui/States";
import { controlId, fromJson, useErrorsAt, type Binding } from "./binding";
import type { FieldType, FieldTypeOf, ReferenceTarget } from "./fieldTypes";

const TRUE = /^(true|yes|on|1|t|y)$/i; // as the server reads it

const yesOrNo = (text: string) => (TRUE.test(text) ? "Yes" : "No");

/** Returns what it means to leave a field without a default empty. */
function emptyLabel(type: FieldType): string {
  if (type.required) return "Choose…";
  return type.description?.includes("Automatic") ? "Automatic" : "None";
}

interface InputProps extends ControlProps {
  value: string;
  onChange: (value: string) => void;
}

/** The field for one value: a text input, a dropdown or a file chooser, as its type asks. */
export function ScalarField(props: {
  binding: Binding<FieldTypeOf<"text" | "boolean" | "choice">>;
  label: string;
  action?: ReactNode;
}) {
  const { path, type, value, set } = props.binding;
  const defaultText = fromJson(type.default) as string | undefined;
  const none = emptyLabel(type);

  function renderInput(control: ControlProps) {
    const inputProps = {
      ...control,
      value: typeof value === "string" ? value : "",
      onChange: (text: string) => set(text || (type.required ? "" : undefined)),
    };
    if (type.is === "text" && type.refersTo === "file") return <FileInput {...inputProps} />;
    if (type.is === "text" && type.refersTo)
      return <ReferenceDropdown {...inputProps} to={type.refersTo} none={none} />;
    if (type.is === "text") {
      const placeholder = defaultText ?? (none === "Automatic" ? none : undefined);
      return (
        <input
          {...inputProps}
          {...{ placeholder }}
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          onChange={(event) => inputProps.onChange(event.target.value)}
        />
      );
    }
    const optionLabel = type.is === "choice" ? toTitle : yesOrNo;
    const options = (type.is === "choice" ? type.options : ["true", "false"]).map((option) => ({
      value: option,
      label: optionLabel(option),
    }));
    const mayBeEmpty = !type.required || !inputProps.value;
    const emptyOption = defaultText ? `Default: ${optionLabel(defaultText)}` : none;
    return <Dropdown {...inputProps} options={options} none={mayBeEmpty ? emptyOption : undefined} />;
  }
  // The service reports an unknown variant, and a conflict between a variant's settings, at their section.
  const errorsHere = useErrorsAt(path);
  const sectionErrors = useErrorsAt(path.replace(/\.(kind|family)$/, ""));
  const errors = [...new Set([...errorsHere, ...sectionErrors])];
  return (
    <Field id={controlId(path)} label={props.label} hint={type.description} errors={errors} action={props.action}>
      {renderInput}
    </Field>
  );
}

/** A dropdown of the corpora, models, attacks, glossaries or memories that a field can name. */
function ReferenceDropdown({ to, ...dropdownProps }: InputProps & { to: ReferenceTarget; none: string }) {
  const corpora = useQuery({ ...corporaQuery, enabled: to === "corpus" });
  const models = useUsableModels(to === "model");
  const attacks = useQuery({ ...jobsQuery({ kind: "attack", state: "succeeded" }), enabled: to === "attack" });
  const glossaries = useQuery({ ...usableGlossariesQuery, enabled: to === "glossary" });
  const memories = useQuery({ ...memoriesQuery, enabled: to === "memory" });
  const glossaryNames = new Set(glossaries.data?.map((glossary) => glossary.name));
  const ready = corpora.data?.filter((corpus) => corpus.state === "ready") ?? [];
  const options = {
    corpus: ready.map((corpus) => ({
      value: corpus.name,
      label: `${corpus.name} (${describeLanguages(corpus)}, ${formatCount(corpus.size ?? 0)})`,
    })),
    model: models.data ? referenceOptions(models.data) : [],
    attack:
      attacks.data?.items.map((job) => ({ value: job.id, label: `${jobLabel(job)} (${describeSubject(job)})` })) ?? [],
    glossary: [...glossaryNames].map((name) => ({ value: name, label: name })),
    memory: memoryOptions(memories.data),
    file: [],
  }[to];
  const query = { corpus: corpora, model: models, attack: attacks, glossary: glossaries, memory: memories, file: null }[
    to
  ];
  const hasNone = query?.isSuccess && !options.length;
  return (
    <Dropdown {...dropdownProps} options={options} none={hasNone ? `There is no ${to} yet` : dropdownProps.none} />
  );
}

/** Uploads the chosen file at once, and takes the upload's id as its value. */
function FileInput({ value, onChange, ...control }: InputProps) {
  const [share, setShare] = useState(0);
  const aborter = useUploadAborter();
  // The form may have changed while the file was on its way, and these callbacks are the latest.
  const uploadMutation = useMutation({
    mutationFn: (file: File) => uploadFile(file, setShare, aborter.start()),
    onSuccess: ({ id }) => onChange(id),
  });
  if (value) {
    return (
      <div className="row apart">
        <input {...control} readOnly value={uploadMutation.data?.id === value ? uploadMutation.data.name : value} />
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
        disabled={uploadMutation.isPending}
        onChange={({ target }) => target.files?.[0] && uploadMutation.mutate(target.files[0])}
      />
      {uploadMutation.isPending && <progress aria-label="Upload" value={share} />}
      <ErrorNotice error={uploadMutation.error} />
    </>
  );
}
