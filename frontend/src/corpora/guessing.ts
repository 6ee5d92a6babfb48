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
// Such a file has both languages, and names them itself.
const FORMAT = /\.(tsv|tab|csv|xlsx|jsonl?|ndjson|tmx|xlf|xliff|pot?|xml|sgml?|zip)$/i;
const ENDING = /^(.+)[._-]([a-z]{2,3}(?:[-_](?:[A-Z]{2}|[A-Z][a-z]{3}))?)$/;

export function guess(file: string): { name: string; language: string } {
  const unpacked = file.replace(/\.(gz|bz2|xz)$/i, "");
  const bare = unpacked.replace(FORMAT, "").replace(/\.txt$/i, "");
  const [, stem, language = ""] = ENDING.exec(bare) ?? [];
  const known = stem !== undefined && !FORMAT.test(unpacked) && !NO_LANGUAGES.has(language);
  const name = (known ? stem : bare).replace(/[^\w.-]+/g, "-").replace(/^[^A-Za-z0-9]+|-+$/g, "");
  return { name: name.slice(0, 64), language: known ? language : "" };
}
