/** The fields of the forms that import files. Each shows the service's errors about it. */

import { ApiError } from "../api/client";
import { Collapsible, Dropdown, Field } from "../ui/Controls";
import { ErrorNotice } from "../ui/States";
import { FORMAT_LABELS, SEPARATOR_LABELS, type ImportFormValues } from "./importOptions";

/** The state of a form that its fields share. */
interface ImportFormState {
  values: ImportFormValues;
  onChange: (change: Partial<ImportFormValues>) => void;
  /** The error of the last request. */
  error: Error | null;
  nameTaken?: boolean;
}

const DETECT = "Detect";

const fieldErrorsOf = (error: Error | null) => (error instanceof ApiError ? error.fieldErrors : []);
/** Returns the key in the form of the field at this path of the request. */
const keyOf = (path: string) => path.replace(/^options\.|\..*/g, "");

/** Whether the service has refused one of the import options. */
export const isAboutOptions = (error: Error | null) =>
  fieldErrorsOf(error).some(({ field }) => field.startsWith("options"));

/** Returns a function that renders one field of this form: a dropdown if it is given options, or else an input. */
function fieldRenderer({ values, onChange, error, nameTaken }: ImportFormState) {
  return function field(key: keyof ImportFormValues, label: string, hint: string, options?: Record<string, string>) {
    const errors = fieldErrorsOf(error).flatMap(({ field, message }) => (keyOf(field) === key ? message : []));
    if (key === "name" && nameTaken) errors.push("A corpus has this name already.");
    const change = (value: string) => onChange({ [key]: value });
    return (
      <Field {...{ label, hint, errors }}>
        {(control) =>
          options ? (
            <Dropdown
              {...control}
              none={DETECT}
              options={Object.entries(options).map(([value, label]) => ({ value, label }))}
              value={values[key]}
              onChange={change}
            />
          ) : (
            <input
              {...control}
              required={key === "name"}
              placeholder={key === "name" ? undefined : DETECT}
              value={values[key]}
              onChange={(event) => change(event.target.value)}
            />
          )
        }
      </Field>
    );
  };
}

/** The fields for the options that corpora and memories share. `formats` are the labels of those that are offered. */
export function ReadingFields({ formats, ...form }: ImportFormState & { formats: Record<string, string> }) {
  const field = fieldRenderer(form);
  return (
    <>
      {field("format", "Format", "By default it is detected from the file's content and name.", formats)}
      {field("encoding", "Encoding", "Such as `utf-8` or `windows-1252`.")}
      {field("separator", "Separator", "The character between the cells of a TSV or CSV file.", SEPARATOR_LABELS)}
      {field("header", "Header", "Whether the first row names the columns.", { true: "Yes", false: "No" })}
      {field(
        "columns",
        "Columns",
        "The columns of the source, the target and any further references, such as `2, 3` or `de, en`.",
      )}
      {field("sheet", "Sheet", "The name of the sheet to read from a workbook.")}
    </>
  );
}

/** The fields for a corpus's name, languages and import options. */
export function ImportFields({ startsOpen, ...form }: ImportFormState & { startsOpen?: boolean }) {
  const { values, error } = form;
  const field = fieldRenderer(form);
  const fieldErrors = fieldErrorsOf(error);
  const allErrorsHaveFields = fieldErrors.length > 0 && fieldErrors.every(({ field }) => keyOf(field) in values);
  return (
    <>
      <div className="fields">
        {field("name", "Name", "Use letters, digits, dots and dashes.")}
        {field("source_language", "Source language", "A tag such as `de` or `pt-BR`.")}
        {field(
          "target_language",
          "Target language",
          "Leave it empty for a single file of plain text, which is monolingual.",
        )}
      </div>
      <Collapsible summary="Import options" hasErrors={isAboutOptions(error)} {...{ startsOpen }}>
        <div className="fields">
          <ReadingFields {...form} formats={FORMAT_LABELS} />
          {field(
            "fields",
            "Source fields",
            "Further parts of the source, each with its column: `tags=3, note=Comment`.",
          )}
          {field("members", "Members", "The files to read from a zip archive, the source first, such as `a.de, a.en`.")}
          {field("resize", "Resize", "Scales and crops images to a size such as `32x32`.")}
          {field("channels", "Colours", "Converts images to grey or to colour.", { 1: "Grey", 3: "Colour" })}
        </div>
      </Collapsible>
      {!allErrorsHaveFields && <ErrorNotice error={error} />}
    </>
  );
}
