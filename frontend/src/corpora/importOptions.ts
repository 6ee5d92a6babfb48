/** The fields of the import form: how they become a request, and what the names of files suggest for them. */

import type { components } from "../api/schema";

type ImportOptions = components["schemas"]["ImportOptions"];
type Format = NonNullable<ImportOptions["format"]>;
/** The text in each field of the import form. An empty field leaves its setting to detection. */
export type ImportFormValues = Record<keyof ImportOptions | "name" | "source_language" | "target_language", string>;

export const FORMAT_LABELS: Record<Format, string> = {
  text: "Line-aligned text",
  tsv: "TSV",
  csv: "CSV",
  xlsx: "Excel workbook",
  jsonl: "JSON Lines",
  tmx: "TMX",
  xliff: "XLIFF",
  po: "gettext PO",
  sgm: "WMT SGM",
  wmt_xml: "WMT XML",
  images: "Images",
};

export const SEPARATOR_LABELS: Record<string, string> = { "\t": "Tab", ",": "Comma", ";": "Semicolon", "|": "Bar" };

/** Returns import options as the texts of the form's fields. */
export function toFormValues(
  options: ImportOptions,
): Omit<ImportFormValues, "name" | "source_language" | "target_language"> {
  return {
    format: options.format ?? "",
    encoding: options.encoding ?? "",
    separator: options.separator ?? "",
    header: String(options.header ?? ""),
    columns: options.columns?.join(", ") ?? "",
    fields: Object.entries(options.fields ?? {})
      .map(([name, column]) => `${name}=${column}`)
      .join(", "),
    sheet: options.sheet ?? "",
    members: options.members?.join(", ") ?? "",
    resize: options.resize ?? "",
    channels: String(options.channels ?? ""),
  };
}

/** Reads items such as `tags=3` as the column of each source field. Throws if one is malformed or repeated. */
function parseSourceFields(items: string[]): Record<string, string> {
  const fields = new Map<string, string>();
  for (const item of items) {
    const [, name, column] = /^(.*?)\s*=\s*(.+)$/.exec(item) ?? [];
    if (!name || !column) throw new Error(`A field needs a name and a column, such as tags=3; got '${item}'.`);
    if (fields.has(name)) throw new Error(`The field '${name}' is given twice. Give each a name of its own.`);
    fields.set(name, column);
  }
  return Object.fromEntries(fields);
}

/** Returns the items of a comma-separated list, or null if there are none. */
function parseList(text: string): string[] | null {
  const items = text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
  return items.length ? items : null;
}

/** Returns the options from the form that corpora and glossaries share. */
export function toReadingOptions(values: ImportFormValues): components["schemas"]["ReadingOptions"] {
  return {
    format: (values.format as Format | "") || null,
    encoding: values.encoding.trim() || null,
    separator: values.separator || null,
    header: values.header ? values.header === "true" : null,
    columns: parseList(values.columns),
    sheet: values.sheet || null,
  };
}

/** Returns the request that imports these uploads as the form says. */
export function toCorpusRequest(values: ImportFormValues, files: string[]): components["schemas"]["NewCorpus"] {
  const fields = parseList(values.fields);
  return {
    name: values.name,
    files,
    source_language: values.source_language.trim() || null,
    target_language: values.target_language.trim() || null,
    options: {
      ...toReadingOptions(values),
      fields: fields && parseSourceFields(fields),
      members: parseList(values.members),
      resize: values.resize.trim() || null,
      channels: values.channels ? (Number(values.channels) as 1 | 3) : null,
    },
  };
}

const COMPRESSED = /\.(gz|bz2|xz)$/i;
const BOTH_LANGUAGES = /\.(tsv|tab|csv|xlsx|jsonl?|ndjson|tmx|xlf|(sdl|mq)?xliff|pot?|xml|zip)$/i;
const ONE_LANGUAGE = /\.(txt|sgml?)$/i;

/** Whether the file's format holds a source and its translation. */
export function holdsBothLanguages(file: string): boolean {
  return BOTH_LANGUAGES.test(file.replace(COMPRESSED, ""));
}

/** Returns what the names of files have in common, as a corpus's name: `train` for `train.de.gz` and `train.en.gz`. */
export function suggestName(files: string[]): string {
  const stems = files.map((file) => file.replace(COMPRESSED, "").replace(BOTH_LANGUAGES, "").replace(ONE_LANGUAGE, ""));
  const [firstName = [], ...otherNames] = stems.map((stem) => stem.split(/(?=[._-])/));
  const firstDifference = firstName.findIndex((part, n) => otherNames.some((parts) => parts[n] !== part));
  const common = (firstDifference > 0 ? firstName.slice(0, firstDifference) : firstName).join("");
  return common
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^A-Za-z0-9]+|-+$/g, "")
    .slice(0, 64);
}
