import { expect, test } from "vitest";
import { suggestName } from "./importOptions";

test.each([
  [["train.de", "train.en"], "train"],
  [["news.de-en.de.gz", "news.de-en.en.gz"], "news.de-en"],
  [["manual_en.txt", "manual_pt-BR.txt"], "manual"],
  [["flores.deu_Latn", "flores.eng_Latn"], "flores"],
  [["one.tsv", "two.tsv"], "one"],
  [["messages.de.po"], "messages.de"],
  [["memory.tmx.gz"], "memory"],
  [["de-en.txt.zip"], "de-en"],
  [["(My notes).TXT"], "My-notes"],
  [[], ""],
])("%s", (files, name) => {
  expect(suggestName(files)).toBe(name);
});
