import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { refresh } from "../api/cache";
import type { EntryTexts } from "../api/types";
import { Field } from "../ui/Controls";
import { formShortcuts } from "../ui/inlineForm";
import { ErrorNotice } from "../ui/States";

interface EntryFormProps {
  /** The texts to begin with. Without them, the form is for a new entry. */
  entry?: EntryTexts;
  /** The label of the button that calls `save`. */
  saveLabel: string;
  save: (texts: EntryTexts) => Promise<unknown>;
  /** Called after saving, and when the user gives up. */
  onClose: () => void;
}

/** The form for an entry's source, translation and context. Ctrl+Enter saves it, and Escape closes it. */
export function EntryForm({ entry, saveLabel, save, onClose }: EntryFormProps) {
  const { source = "", target = "", context = "" } = entry ?? {};
  const [texts, setTexts] = useState({ source, target, context });
  const mutation = useMutation({
    async mutationFn() {
      await save(texts);
      await refresh("memories");
    },
    onSuccess: onClose,
  });
  const inputProps = (key: keyof EntryTexts) => ({
    dir: "auto",
    value: texts[key],
    onChange: (event: { target: { value: string } }) => setTexts({ ...texts, [key]: event.target.value }),
  });
  return (
    <form
      className="stack correction"
      onKeyDown={formShortcuts(onClose)}
      onSubmit={(event) => {
        event.preventDefault();
        if (!mutation.isPending) mutation.mutate();
      }}
    >
      <div className="halves">
        <Field label="Source">
          {(control) => <textarea {...control} {...inputProps("source")} required rows={2} autoFocus={!entry} />}
        </Field>
        <Field label="Translation">
          {(control) => <textarea {...control} {...inputProps("target")} required rows={2} autoFocus={!!entry} />}
        </Field>
        <Field label="Context" hint="Optional. A `msgctxt` or a resource key tells entries of one source apart.">
          {(control) => <input {...control} {...inputProps("context")} autoComplete="off" />}
        </Field>
      </div>
      <ErrorNotice error={mutation.error} />
      <div className="row">
        <button className="primary" disabled={mutation.isPending}>
          {saveLabel}
        </button>
        <button type="button" onClick={onClose}>
          Cancel
        </button>
      </div>
    </form>
  );
}
