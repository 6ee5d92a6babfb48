import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { choicesOf, readingOptions, SEPARATORS } from "../corpora/options";
import { Fold } from "../recipes/Fields";
import { Field, Options } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";

const EMPTY = { name: "", source_language: "", target_language: "", table: "", ...choicesOf({}) };
type Form = typeof EMPTY;

/** Sends a file as its bytes, or else the typed table. The service reads either as it reads a corpus. */
function addGlossary(form: Form, file: File | null) {
  const { name, source_language, target_language, table } = form;
  const [named, options] = [{ name, source_language, target_language }, readingOptions(form)];
  if (!file) return answer(api.POST("/api/v1/glossaries", { body: { ...named, table, options } }));
  return answer(
    api.POST("/api/v1/glossaries/upload", {
      params: { query: { ...named, ...options, file_name: file.name } },
      body: "",
      bodySerializer: () => file,
      headers: { "Content-Type": "application/octet-stream" },
    }),
  );
}

export function NewGlossary() {
  const navigate = useNavigate();
  const [form, setForm] = useState(EMPTY);
  const [file, setFile] = useState<File | null>(null);
  const adding = useMutation({
    async mutationFn() {
      const { id, warnings } = await addGlossary(form, file);
      await navigate(`/translate/glossaries/${id}`, { state: warnings });
      await refresh("glossaries");
    },
  });
  const faults = adding.error?.message.split("\n") ?? [];

  function choose(input: HTMLInputElement) {
    const chosen = input.files?.[0];
    if (!chosen) return;
    setFile(chosen);
    setForm({ ...form, name: form.name || chosen.name.replace(/\.\w+$/, "") });
    input.value = ""; // so that the same file can be chosen again, once it has been mended
  }
  const bound = (key: keyof Form) => ({
    value: form[key],
    onChange: (event: { target: { value: string } }) => setForm({ ...form, [key]: event.target.value }),
  });
  const select = (key: keyof Form, label: string, labels: Record<string, string>) => (
    <Field label={label}>
      {(control) => (
        <Options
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
          adding.mutate();
        }}
      >
        <div className="fields">
          <Field label="Name" hint="A newer one of the same name and languages takes its place.">
            {(control) => <input {...control} {...bound("name")} required dir="auto" />}
          </Field>
          <Field label="Source language" hint="A tag such as `de` or `pt-BR`.">
            {(control) => <input {...control} {...bound("source_language")} required />}
          </Field>
          <Field label="Target language">
            {(control) => <input {...control} {...bound("target_language")} required />}
          </Field>
          <Field label="From a file" hint="CSV, TSV, XLSX, TMX, XLIFF, PO or JSON Lines.">
            {(control) => <input {...control} type="file" onChange={({ target }) => choose(target)} />}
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
          <Field
            label="Terms"
            hint="A term and its translation on each line, with a comma, a semicolon or a tab between. Paste two columns of a spreadsheet."
          >
            {(control) => <textarea {...control} {...bound("table")} required rows={5} spellCheck={false} />}
          </Field>
        )}
        <Fold summary="Import options" faulty={faults.some((fault) => fault.includes("`"))}>
          <div className="fields">
            <Field label="Columns" hint="The terms and their translations: `2, 3` or `en, de`.">
              {(control) => <input {...control} {...bound("columns")} placeholder="Detect" />}
            </Field>
            {select("header", "Header", { true: "Yes", false: "No" })}
            {select("separator", "Separator", SEPARATORS)}
            <Field label="Encoding" hint="Of a file, such as `windows-1252`.">
              {(control) => <input {...control} {...bound("encoding")} placeholder="Detect" />}
            </Field>
            <Field label="Sheet" hint="Of a workbook, by name.">
              {(control) => <input {...control} {...bound("sheet")} placeholder="Detect" />}
            </Field>
          </div>
        </Fold>
        {faults.map((fault, n) => (
          <Notice key={n} tone="bad">
            {fault}
          </Notice>
        ))}
        <div className="row">
          <button className="primary" disabled={adding.isPending}>
            Add glossary
          </button>
        </div>
      </form>
    </Card>
  );
}
