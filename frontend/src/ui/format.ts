/** Figures and names for people. The page is in English, so its numbers are too. */

export const NONE = "–";

const METRICS: Record<string, string> = { bleu: "BLEU", chrf: "chrF", ter: "TER", cer: "CER", wer: "WER", nll: "NLL" };
const SPELLINGS: Record<string, string> = {
  ...METRICS,
  kl: "KL",
  dim: "dimension",
  lora: "LoRA",
  wandb: "Weights & Biases",
  num: "number of",
};
const LOWER_IS_BETTER = new Set(["ter", "cer", "wer", "edit_distance", "loss", "perplexity", "bits_per_dim"]);

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const moment = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const count = (value: number) => whole.format(value);
export const counted = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const fixed = (value?: number | null, digits = 1) => (value == null ? NONE : value.toFixed(digits));
export const percent = (share?: number | null) => (share == null ? NONE : `${Math.round(100 * share) || 0}%`);
export const signed = (value: number, digits = 1) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;
export const pValue = (p: number) => `p = ${p.toFixed(3)}`;
export const date = (iso: string) => moment.format(new Date(iso));

/** Any magnitude in a few characters. */
export function figure(value?: number | null): string {
  if (value == null) return NONE;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) return Number(value.toPrecision(3)).toExponential();
  return (size >= 1e4 ? compact : significant).format(value);
}

export function duration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (seconds < 59.5) return `${Math.max(1, Math.round(seconds))} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

export function bytes(size: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${Number((size / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** `max_minutes` as "max minutes", and `bleu` as "BLEU". */
export function words(name: string): string {
  return name
    .replace(/[a-z]+/g, (word) => (Object.hasOwn(SPELLINGS, word) ? SPELLINGS[word]! : word))
    .replaceAll("_", " ");
}

export function title(name: string): string {
  const text = words(name);
  return text.startsWith("chrF") ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

/** The score with the sign that makes more better. */
export const merit = (metric: string, score: number) => (LOWER_IS_BETTER.has(metric) ? -score : score);
