/** What the names of files suggest for the form. Their languages are left to the service, which also sees the text. */

const PACKING = /\.(gz|bz2|xz)$/i;
const BOTH_LANGUAGES = /\.(tsv|tab|csv|xlsx|jsonl?|ndjson|tmx|xlf|(sdl|mq)?xliff|pot?|xml|zip)$/i;
const ONE_LANGUAGE = /\.(txt|sgml?)$/i;

/** Whether the file's format holds a source and its translation. */
export function holdsBothLanguages(file: string): boolean {
  return BOTH_LANGUAGES.test(file.replace(PACKING, ""));
}

/** A name for a corpus: what its files' names have in common, as `train` of `train.de.gz` and `train.en.gz`. */
export function suggestName(files: string[]): string {
  const stems = files.map((file) => file.replace(PACKING, "").replace(BOTH_LANGUAGES, "").replace(ONE_LANGUAGE, ""));
  const [first = [], ...others] = stems.map((stem) => stem.split(/(?=[._-])/));
  const differing = first.findIndex((part, n) => others.some((parts) => parts[n] !== part));
  const common = (differing > 0 ? first.slice(0, differing) : first).join("");
  return common
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^A-Za-z0-9]+|-+$/g, "")
    .slice(0, 64);
}
