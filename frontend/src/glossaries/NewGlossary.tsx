import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { SEPARATOR_LABELS, toFormValues, toReadingOptions } from "../corpora/importOptions";
import { Collapsible, Dropdown, Field, Toggle } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";

const EMPTY_FORM = {
  name: "",
  source_language: "",
  target_language: "",
  languages: "",
  table: "",
  ...toFormValues({}),
};
type Form = typeof EMPTY_FORM;

const PAIR_HINT =
  "A term and its translation on each line, with a comma, a semicolon or a tab between. Paste two columns of a spreadsheet. Under a header, a column named `forbidden` lists what must not be used.";
const MULTILINGUAL_HINT =
  "A header that names the languages, and then a term on each line. Paste the columns of a spreadsheet. A column such as `forbidden de` lists what must not be used.";

/** Sends a file as its bytes, or else the typed table. The service reads either as it reads a corpus. */
function addGlossary(form: Form, file: File | null, isMultilingual: boolean) {
  const { name, source_language, target_language, table } = form;
  const languages = form.languages.split(/[\s,;]+/).filter(Boolean);
  const identity = isMultilingual
    ? { name, languages: languages.length ? languages : undefined }
    : { name, source_language, target_language };
  const options = toReadingOptions(form);
  if (!file) return unwrap(api.POST("/api/v1/glossaries", { body: { ...identity, table, options } }));
  return unwrap(
    api.POST("/api/v1/glossaries/upload", {
      params: { query: { ...identity, ...options, file_name: file.name } },
      body: "",
      bodySerializer: () => file,
      headers: { "Content-Type": "application/octet-stream" },
    }),
  );
}

/** The form that adds a glossary from a file or from pasted terms, and then opens its page. */
export function NewGlossary() {
  const navigate = useNavigate();
  const [form, setForm] = useState(EMPTY_FORM);
  const [file, setFile] = useState<File | null>(null);
  const [isMultilingual, setMultilingual] = useState(false);
  const addMutation = useMutation({
    async mutationFn() {
      const { id, warnings } = await addGlossary(form, file, isMultilingual);
      await navigate(`/translate/glossaries/${id}`, { state: warnings });
      await refresh("glossaries");
    },
  });
  const errorLines = addMutation.error?.message.split("\n") ?? [];
  const namesAnOption = errorLines.some((line) => line.includes("`"));

  function chooseFile(input: HTMLInputElement) {
    const chosen = input.files?.[0];
    if (!chosen) return;
    setFile(chosen);
    setForm({ ...form, name: form.name || chosen.name.replace(/\.\w+$/, "") });
    input.value = ""; // so that the same file can be chosen again, once it has been mended
  }
  const inputProps = (key: keyof Form) => ({
    value: form[key],
    onChange: (event: { target: { value: string } }) => setForm({ ...form, [key]: event.target.value }),
  });
  const dropdownField = (key: keyof Form, label: string, labels: Record<string, string>) => (
    <Field label={label}>
      {(control) => (
        <Dropdown
          {...control}
          none="Detect"
          options={Object.entries(labels).map(([value, label]) => ({ value, label }))}
          value={form[key]}
          onChange={(value) => setForm({ ...form, [key]: value })}
        />
      )}
    </Field>
  );
  return (
    <Card title="Add a glossary">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          addMutation.mutate();
        }}
      >
        <Toggle checked={isMultilingual} onChange={setMultilingual}>
          Multilingual, for every direction among its columns
        </Toggle>
        <div className="fields">
          <Field label="Name" hint="This glossary replaces an older one of the same name and languages.">
            {(control) => <input {...control} {...inputProps("name")} required dir="auto" />}
          </Field>
          {isMultilingual ? (
            <Field label="Languages" hint="Tags such as `en, de, fr`. Leave this empty for all that the table names.">
              {(control) => <input {...control} {...inputProps("languages")} placeholder="Detect" />}
            </Field>
          ) : (
            <>
              <Field label="Source language" hint="A tag such as `de` or `pt-BR`.">
                {(control) => <input {...control} {...inputProps("source_language")} required />}
              </Field>
              <Field label="Target language">
                {(control) => <input {...control} {...inputProps("target_language")} required />}
              </Field>
            </>
          )}
          <Field label="From a file" hint="CSV, TSV, XLSX, TMX, XLIFF, PO or JSON Lines.">
            {(control) => <input {...control} type="file" onChange={({ target }) => chooseFile(target)} />}
          </Field>
        </div>
        {file ? (
          <ul className="files">
            <li>
              <span className="muted">File</span>
              <bdi>{file.name}</bdi>
              <button type="button" className="icon" aria-label={`Remove ${file.name}`} onClick={() => setFile(null)}>
                <X />
              </button>
            </li>
          </ul>
        ) : (
          <Field label="Terms" hint={isMultilingual ? MULTILINGUAL_HINT : PAIR_HINT}>
            {(control) => <textarea {...control} {...inputProps("table")} required rows={5} spellCheck={false} />}
          </Field>
        )}
        <Collapsible summary="Import options" hasErrors={namesAnOption}>
          <div className="fields">
            <Field
              label="Columns"
              hint="The columns of the terms and of their translations, such as `2, 3` or `en, de`."
            >
              {(control) => <input {...control} {...inputProps("columns")} placeholder="Detect" />}
            </Field>
            {dropdownField("header", "Header", { true: "Yes", false: "No" })}
            {dropdownField("separator", "Separator", SEPARATOR_LABELS)}
            <Field label="Encoding" hint="The file's encoding, such as `windows-1252`.">
              {(control) => <input {...control} {...inputProps("encoding")} placeholder="Detect" />}
            </Field>
            <Field label="Sheet" hint="The name of the sheet to read from a workbook.">
              {(control) => <input {...control} {...inputProps("sheet")} placeholder="Detect" />}
            </Field>
          </div>
        </Collapsible>
        {errorLines.map((line, n) => (
          <Notice key={n} tone="bad">
            {line}
          </Notice>
        ))}
        <div className="row">
          <button className="primary" disabled={addMutation.isPending}>
            Add glossary
          </button>
        </div>
      </form>
    </Card>
  );
}
