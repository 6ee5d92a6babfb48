import { expect, test } from "vitest";
import { guess } from "./guessing";

test.each([
  ["train.de", "train", "de"],
  ["news.de-en.en.gz", "news.de-en", "en"],
  ["manual_pt-BR.txt", "manual", "pt-BR"],
  ["flores.deu_Latn", "flores", "deu_Latn"],
  ["train.en.xz", "train", "en"],
  ["messages.de.po", "messages.de", ""],
  ["memory.tmx.gz", "memory", ""],
  ["de-en.txt.zip", "de-en", ""],
  ["train.src", "train.src", ""],
  ["(My notes).TXT", "My-notes", ""],
])("%s", (file, name, language) => {
  expect(guess(file)).toEqual({ name, language });
});
