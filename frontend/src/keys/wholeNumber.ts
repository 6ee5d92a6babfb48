/** Digits alone, or in threes with one of the marks that some language puts between thousands. */
const WHOLE = /^(?:\d+|[1-9]\d{0,2}([.,'’_\s])\d{3}(?:\1\d{3})*)$/;

/** Reads a whole number as people write it, such as `1.000.000` or `1 000 000`. Anything else gives undefined. */
export function wholeNumber(text: string): number | undefined {
  if (!WHOLE.test(text.trim())) return undefined;
  const value = Number(text.replace(/\D/g, ""));
  return Number.isSafeInteger(value) ? value : undefined;
}
