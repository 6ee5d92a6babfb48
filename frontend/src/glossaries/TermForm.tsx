import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { Field } from "../ui/Controls";
import { Card } from "../ui/Page";
import { ErrorNotice } from "../ui/States";
import { changeRow, headsOf, type GlossaryRow, type TermTable } from "./glossary";

interface TermFormProps {
  table: TermTable;
  /** The row to change. Without one, the form adds rows. */
  row?: GlossaryRow;
  onClose: () => void;
}

/** The form that adds a row to a glossary, or changes one. */
export function TermForm({ table, row, onClose }: TermFormProps) {
  const initialTerms = table.languages.map((_, column) => row?.terms[column] ?? "");
  const initialForbidden = table.languages.map((_, column) => row?.forbidden?.[column]?.join(" | ") ?? "");
  const [terms, setTerms] = useState(initialTerms);
  const [forbidden, setForbidden] = useState(initialForbidden);
  const form = useRef<HTMLFormElement>(null);
  const focusFirstField = () => form.current?.querySelector("input")?.focus();
  useEffect(() => {
    if (row) focusFirstField();
  }, [row]);

  function forbiddenIn(text: string, column: number): string[] {
    if (text === initialForbidden[column]) return row?.forbidden?.[column] ?? []; // whose terms may have a bar
    return text.split("|").filter((term) => term.trim());
  }
  const saveMutation = useMutation({
    mutationFn: () => changeRow(table, { old: row, new: { terms, forbidden: forbidden.map(forbiddenIn) } }),
    onSuccess() {
      setTerms(initialTerms);
      setForbidden(initialForbidden);
      focusFirstField();
      onClose();
    },
  });
  const textField = (label: string, column: number, values: string[], setValues: (values: string[]) => void) => (
    <Field key={label} label={label}>
      {(control) => (
        <input
          {...control}
          dir="auto"
          autoComplete="off"
          value={values[column] ?? ""}
          onChange={({ target }) => setValues(values.map((value, n) => (n === column ? target.value : value)))}
        />
      )}
    </Field>
  );
  const heads = table.languages.map((_, column) => headsOf(table, column));
  return (
    <Card
      title={row ? "Edit a term" : "Add a term"}
      about="Put | between forbidden words. To forbid a word in every sentence, leave the other fields empty."
    >
      <form
        ref={form}
        className="stack"
        onKeyDown={({ key }) => key === "Escape" && onClose()}
        onSubmit={(event) => {
          event.preventDefault();
          saveMutation.mutate();
        }}
      >
        <div className="fields">
          {heads.map((head, column) => textField(head.term, column, terms, setTerms))}
          {heads.map((head, column) => head.forbidden && textField(head.forbidden, column, forbidden, setForbidden))}
        </div>
        <ErrorNotice error={saveMutation.error} />
        <div className="row">
          <button className="primary" disabled={saveMutation.isPending}>
            {row ? "Save term" : "Add term"}
          </button>
          {row && (
            <button type="button" onClick={onClose}>
              Cancel
            </button>
          )}
        </div>
      </form>
    </Card>
  );
}
