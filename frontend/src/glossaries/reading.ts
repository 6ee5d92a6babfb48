/** A small file's text, in the encodings that spreadsheets save: UTF-16 with a mark, UTF-8, or else Windows-1252. */
export function decoded(bytes: Uint8Array): string {
  const mark = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  try {
    return new TextDecoder(mark ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
