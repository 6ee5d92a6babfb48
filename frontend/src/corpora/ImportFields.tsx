import { ApiError } from "../api/client";
import { Fold } from "../recipes/Fields";
import { Field, Options } from "../ui/Controls";
import { Failure } from "../ui/States";
import { FORMATS, SEPARATORS, type Choices } from "./options";

interface Props {
  choices: Choices;
  onChange: (change: Partial<Choices>) => void;
  /** Of the last request. */
  error: Error | null;
  nameTaken?: boolean;
  startsOpen?: boolean;
}

const DETECT = "Detect";

/** The name, the languages and the overrides of an import, with whatever the service has refused. */
export function ImportFields({ choices, onChange, error, nameTaken, startsOpen }: Props) {
  const all = error instanceof ApiError ? error.mistakes : [];
  const mistakes = all.map(({ field, message }) => ({ key: field.replace(/^options\.|\..*/g, ""), message }));
  const placed = mistakes.length > 0 && mistakes.every(({ key }) => key in choices);

  function field(key: keyof Choices, label: string, hint: string, options?: Record<string, string>) {
    const errors = mistakes.filter((own) => own.key === key).map(({ message }) => message);
    if (key === "name" && nameTaken) errors.push("A corpus has this name already.");
    const change = (value: string) => onChange({ [key]: value });
    return (
      <Field {...{ label, hint, errors }}>
        {(control) =>
          options ? (
            <Options
              {...control}
              none={DETECT}
              options={Object.entries(options).map(([value, label]) => ({ value, label }))}
              value={choices[key]}
              onChange={change}
            />
          ) : (
            <input
              {...control}
              required={key === "name"}
              placeholder={key === "name" ? undefined : DETECT}
              value={choices[key]}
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
        {field("name", "Name", "Letters, digits, dots and dashes.")}
        {field("source_language", "Source language", "A tag such as `de` or `pt-BR`.")}
        {field("target_language", "Target language", "One file of plain text has none: it is monolingual.")}
      </div>
      <Fold summary="Import options" faulty={all.some(({ field }) => field.startsWith("options"))} {...{ startsOpen }}>
        <div className="fields">
          {field("format", "Format", "Otherwise told from the content and the name.", FORMATS)}
          {field("encoding", "Encoding", "Such as `utf-8` or `windows-1252`.")}
          {field("separator", "Separator", "Between the cells of TSV or CSV.", SEPARATORS)}
          {field("header", "Header", "Whether a row names the columns.", { true: "Yes", false: "No" })}
          {field("columns", "Columns", "Source, target and further references: `2, 3` or `de, en`.")}
          {field(
            "fields",
            "Source fields",
            "Further parts of the source, each with its column: `tags=3, note=Comment`.",
          )}
          {field("sheet", "Sheet", "Of a workbook, by name.")}
          {field("members", "Members", "Of a zip archive, the source first: `a.de, a.en`.")}
          {field("resize", "Resize", "Of images: scales and cuts them to a size such as `32x32`.")}
          {field("channels", "Colours", "Of images.", { 1: "Grey", 3: "Colour" })}
        </div>
      </Fold>
      {!placed && <Failure error={error} />}
    </>
  );
}
