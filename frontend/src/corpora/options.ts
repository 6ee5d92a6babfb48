/** The import's overrides, between the form's text and the request. */

import type { components } from "../api/schema";

export type ImportOptions = components["schemas"]["ImportOptions"];
export type Format = NonNullable<ImportOptions["format"]>;
export type Choices = Record<keyof ImportOptions | "name" | "source_language" | "target_language", string>;

export const FORMATS: Record<Format, string> = {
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

export const SEPARATORS: Record<string, string> = { "\t": "Tab", ",": "Comma", ";": "Semicolon", "|": "Bar" };

export function choicesOf(options: ImportOptions): Omit<Choices, "name" | "source_language" | "target_language"> {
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

function fieldsOf(items: string[]): Record<string, string> {
  const fields = new Map<string, string>();
  for (const item of items) {
    const [, name, column] = /^(.*?)\s*=\s*(.+)$/.exec(item) ?? [];
    if (!name || !column) throw new Error(`A field needs a name and a column, such as tags=3; got '${item}'.`);
    if (fields.has(name)) throw new Error(`The field '${name}' is given twice. Give each a name of its own.`);
    fields.set(name, column);
  }
  return Object.fromEntries(fields);
}

function list(text: string): string[] | null {
  const items = text.split(",").flatMap((item) => item.trim() || []);
  return items.length ? items : null;
}

/** The options that corpora and glossaries share. What is empty is left to detection. */
export function readingOptions(choices: Choices): components["schemas"]["ReadingOptions"] {
  return {
    format: (choices.format as Format | "") || null,
    encoding: choices.encoding.trim() || null,
    separator: choices.separator || null,
    header: choices.header ? choices.header === "true" : null,
    columns: list(choices.columns),
    sheet: choices.sheet || null,
  };
}

export function newCorpus(choices: Choices, files: string[]): components["schemas"]["NewCorpus"] {
  const fields = list(choices.fields);
  return {
    name: choices.name,
    files,
    source_language: choices.source_language.trim() || null,
    target_language: choices.target_language.trim() || null,
    options: {
      ...readingOptions(choices),
      fields: fields && fieldsOf(fields),
      members: list(choices.members),
      resize: choices.resize.trim() || null,
      channels: choices.channels ? (Number(choices.channels) as 1 | 3) : null,
    },
  };
}
