/** Numbers and names as people read and write them. The pages are in English, so their numbers are too. */

/** What is shown in place of a value that is missing. */
export const NO_VALUE = "–";

/** The words in identifiers that people write another way. */
const SPELLINGS: Record<string, string> = {
  bleu: "BLEU",
  chrf: "chrF",
  ter: "TER",
  cer: "CER",
  wer: "WER",
  nll: "NLL",
  kl: "KL",
  dim: "dimension",
  lora: "LoRA",
  wandb: "Weights & Biases",
  num: "number of",
};

const wholeFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const significantFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const dateFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const dayFormat = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export const formatCount = (value: number) => wholeFormat.format(value);
/** Returns a count with its noun, such as "1 edit" or "1,200 edits". */
export const formatCountOf = (value: number, noun: string) => `${formatCount(value)} ${noun}${value === 1 ? "" : "s"}`;
/** Returns a number with so many digits after the point. */
export const formatFixed = (value?: number | null, digits = 1) => (value == null ? NO_VALUE : value.toFixed(digits));
/** Returns a share from 0 to 1 as a whole percentage. */
export const formatPercent = (share?: number | null) => (share == null ? NO_VALUE : `${Math.round(100 * share) || 0}%`);
/** Returns a translation's `confidence`, which estimates its chrF on a scale from 0 to 1. */
export const formatQuality = (confidence?: number | null) => formatFixed(confidence, 2);
export const formatSigned = (value: number, digits = 1) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;
export const formatPValue = (p: number) => `p = ${p.toFixed(3)}`;
export const formatDate = (iso: string) => dateFormat.format(new Date(iso));
/** Returns the day of a date in UTC, such as "3 Jan". */
export const formatDay = (date: Date) => dayFormat.format(date);

/** Returns a number of any magnitude in a few characters, such as "0.1235", "12.35K" or "1.23e-7". */
export function formatNumber(value?: number | null): string {
  if (value == null) return NO_VALUE;
  const magnitude = Math.abs(value);
  if (magnitude !== 0 && (magnitude < 1e-4 || magnitude >= 1e15)) return Number(value.toPrecision(3)).toExponential();
  return (magnitude >= 1e4 ? compactFormat : significantFormat).format(value);
}

export function formatDuration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (seconds < 59.5) return `${Math.max(1, Math.round(seconds))} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

export function formatBytes(size: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${Number((size / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** Returns an identifier as words: `max_minutes` becomes "max minutes", and `bleu` becomes "BLEU". */
export function toWords(name: string): string {
  return name
    .replace(/[a-z]+/g, (word) => (Object.hasOwn(SPELLINGS, word) ? SPELLINGS[word]! : word))
    .replaceAll("_", " ");
}

/** Returns an identifier as words, with a capital at the start. */
export function toTitle(name: string): string {
  const text = toWords(name);
  return text.startsWith("chrF") ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

/** Digits alone, or in threes with one of the marks that some language puts between thousands. */
const WHOLE_NUMBER = /^(?:\d+|[1-9]\d{0,2}([.,'’_\s])\d{3}(?:\1\d{3})*)$/;

/** Reads a whole number as people write it, such as `1.000.000` or `1 000 000`. Anything else gives undefined. */
export function parseWholeNumber(text: string): number | undefined {
  if (!WHOLE_NUMBER.test(text.trim())) return undefined;
  const value = Number(text.replace(/\D/g, ""));
  return Number.isSafeInteger(value) ? value : undefined;
}

/** Joins the sentences that apply into one text. Those that do not apply are given as any falsy value. */
export function joinSentences(...sentences: (string | false | 0 | null | undefined)[]): string {
  return sentences.filter(Boolean).join(" ");
}
