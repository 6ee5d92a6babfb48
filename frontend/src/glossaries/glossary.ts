/** What the pages about glossaries have in common. */

import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import type { components } from "../api/schema";
import { describeLanguages } from "../models/model";

export type Glossary = components["schemas"]["GlossaryView"];
export type GlossaryRow = components["schemas"]["GlossaryRow"];

/** One of a glossary's tables. A multilingual glossary has only one, and any other has one for each direction. */
export interface TermTable {
  glossary: Glossary;
  /** The language of each column. */
  languages: string[];
}

/** Returns a glossary's languages in words, such as "de → en" or "en ↔ de ↔ fr". */
export function describeGlossaryLanguages({ multilingual, languages, directions }: Glossary): string {
  if (multilingual) return languages.join(" ↔ ");
  return directions.map((direction) => describeLanguages(direction)).join(", ") || "No languages";
}

export function tablesOf(glossary: Glossary): TermTable[] {
  if (glossary.multilingual) return [{ glossary, languages: glossary.languages }];
  return glossary.directions.map((pair) => ({ glossary, languages: [pair.source_language, pair.target_language] }));
}

/** Returns the fields with which a request names a table. */
export function directionOf({ languages }: TermTable) {
  return { source_language: languages[0], target_language: languages[1] };
}

/** Returns what a column's terms are called, and its forbidden terms, of which a source language has none. */
export function headsOf({ glossary, languages }: TermTable, column: number): { term: string; forbidden?: string } {
  if (glossary.multilingual) {
    return { term: `Term in ${languages[column]}`, forbidden: `Forbidden in ${languages[column]}` };
  }
  return column ? { term: "Translation", forbidden: "Forbidden translations" } : { term: "Term" };
}

/** Adds, replaces or deletes a row. The service refuses if somebody else has changed the old row meanwhile. */
export async function changeRow(table: TermTable, change: { old?: GlossaryRow; new?: GlossaryRow }): Promise<void> {
  const params = { path: { id: table.glossary.id } };
  const body = { ...directionOf(table), changes: [change] };
  try {
    await unwrap(api.PATCH("/api/v1/glossaries/{id}/rows", { params, body }));
  } finally {
    await refresh("glossaries");
  }
}
