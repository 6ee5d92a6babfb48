import { ApiError } from "../api/client";
import { Collapsible, Dropdown, Field } from "../ui/Controls";
import { ErrorNotice } from "../ui/States";
import { FORMAT_LABELS, SEPARATOR_LABELS, type ImportFormValues } from "./importOptions";

interface ImportFieldsProps {
  values: ImportFormValues;
  onChange: (change: Partial<ImportFormValues>) => void;
  /** The error of the last request. */
  error: Error | null;
  nameTaken?: boolean;
  startsOpen?: boolean;
}

const DETECT = "Detect";

/** The fields for an import's name, languages and options. Each shows the service's errors about it. */
export function ImportFields({ values, onChange, error, nameTaken, startsOpen }: ImportFieldsProps) {
  const fieldErrors = error instanceof ApiError ? error.fieldErrors : [];
  const errorsByKey = fieldErrors.map(({ field, message }) => ({
    key: field.replace(/^options\.|\..*/g, ""),
    message,
  }));
  const allErrorsHaveFields = errorsByKey.length > 0 && errorsByKey.every(({ key }) => key in values);

  function field(key: keyof ImportFormValues, label: string, hint: string, options?: Record<string, string>) {
    const errors = errorsByKey.filter((fieldError) => fieldError.key === key).map(({ message }) => message);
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
  }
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
      <Collapsible
        summary="Import options"
        hasErrors={fieldErrors.some(({ field }) => field.startsWith("options"))}
        {...{ startsOpen }}
      >
        <div className="fields">
          {field("format", "Format", "By default it is detected from the file's content and name.", FORMAT_LABELS)}
          {field("encoding", "Encoding", "Such as `utf-8` or `windows-1252`.")}
          {field("separator", "Separator", "The character between the cells of a TSV or CSV file.", SEPARATOR_LABELS)}
          {field("header", "Header", "Whether the first row names the columns.", { true: "Yes", false: "No" })}
          {field(
            "columns",
            "Columns",
            "The columns of the source, the target and any further references, such as `2, 3` or `de, en`.",
          )}
          {field(
            "fields",
            "Source fields",
            "Further parts of the source, each with its column: `tags=3, note=Comment`.",
          )}
          {field("sheet", "Sheet", "The name of the sheet to read from a workbook.")}
          {field("members", "Members", "The files to read from a zip archive, the source first, such as `a.de, a.en`.")}
          {field("resize", "Resize", "Scales and crops images to a size such as `32x32`.")}
          {field("channels", "Colours", "Converts images to grey or to colour.", { 1: "Grey", 3: "Colour" })}
        </div>
      </Collapsible>
      {!allErrorsHaveFields && <ErrorNotice error={error} />}
    </>
  );
}
