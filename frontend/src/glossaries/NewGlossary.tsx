import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { Field } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Failure } from "../ui/States";
import { decoded } from "./reading";

const MAX_BYTES = 2_000_000; // of a request

export function NewGlossary() {
  const navigate = useNavigate();
  const [body, setBody] = useState({ name: "", source_language: "", target_language: "", table: "" });
  const adding = useMutation({
    async mutationFn() {
      const { id } = await answer(api.POST("/api/v1/glossaries", { body }));
      await navigate(`/translate/glossaries/${id}`);
      await refresh("glossaries");
    },
  });
  const reading = useMutation({
    async mutationFn(file: File) {
      if (file.size > MAX_BYTES) throw new Error(`${file.name} is larger than a glossary may be, which is 2 MB.`);
      const table = decoded(new Uint8Array(await file.arrayBuffer()));
      if (table.includes("\0")) throw new Error(`${file.name} is not text. Save it as CSV.`);
      setBody((old) => ({ ...old, table, name: old.name || file.name.replace(/\.\w+$/, "") }));
    },
  });
  const bound = (key: keyof typeof body) => ({
    required: true,
    value: body[key],
    onChange: (event: { target: { value: string } }) => setBody({ ...body, [key]: event.target.value }),
  });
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
          <Field label="Name" hint="A newer one of the same name takes its place.">
            {(control) => <input {...control} {...bound("name")} dir="auto" />}
          </Field>
          <Field label="Source language" hint="A tag such as `de` or `pt-BR`.">
            {(control) => <input {...control} {...bound("source_language")} />}
          </Field>
          <Field label="Target language">{(control) => <input {...control} {...bound("target_language")} />}</Field>
          <Field label="From a file" hint="TSV or CSV. It is shown below, to check.">
            {(control) => (
              <input
                {...control}
                type="file"
                onChange={({ target }) => target.files?.[0] && reading.mutate(target.files[0])}
              />
            )}
          </Field>
        </div>
        <Field
          label="Terms"
          hint="A term and its translation on each line, with a comma, a semicolon or a tab between. Paste two columns of a spreadsheet."
        >
          {(control) => <textarea {...control} {...bound("table")} rows={5} spellCheck={false} />}
        </Field>
        <Failure error={reading.error ?? adding.error} />
        <div className="row">
          <button className="primary" disabled={adding.isPending}>
            Add glossary
          </button>
        </div>
      </form>
    </Card>
  );
}
