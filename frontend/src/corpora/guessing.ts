/** What the names of files such as `train.de.gz` say about a corpus. */

const NO_LANGUAGES = new Set([
  "txt",
  "tsv",
  "csv",
  "src",
  "tgt",
  "trg",
  "ref",
  "raw",
  "tok",
  "dev",
  "val",
  "all",
  "new",
  "old",
]);
const ENDING = /^(.+)[._-]([a-z]{2,3}(?:[-_](?:[A-Z]{2}|[A-Z][a-z]{3}))?)$/;

export function guess(file: string): { name: string; language: string } {
  const bare = file.replace(/\.gz$/i, "").replace(/\.txt$/i, "");
  const [, stem, language = ""] = ENDING.exec(bare) ?? [];
  const known = stem !== undefined && !NO_LANGUAGES.has(language);
  const name = (known ? stem : bare).replace(/[^\w.-]+/g, "-").replace(/^[^A-Za-z0-9]+|-+$/g, "");
  return { name: name.slice(0, 64), language: known ? language : "" };
}
