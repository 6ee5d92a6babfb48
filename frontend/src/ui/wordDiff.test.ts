import { expect, test } from "vitest";
import { diffWords } from "./wordDiff";

const marked = (before: string, after: string) =>
  Object.values(diffWords(before, after)).map((spans) =>
    spans.map(({ text, changed }) => (changed ? `[${text}]` : text)).join(""),
  );

test.each([
  ["A dog runs.", "A cat sleeps.", "A [dog runs].", "A [cat sleeps]."],
  ["A truck.", "A truck on ice.", "A truck.", "A truck [on ice]."],
  ["a b", "a  b", "a[ ]b", "a[  ]b"],
  ["我喜欢音乐", "我讨厌音乐", "我[喜欢]音乐", "我[讨厌]音乐"],
  ["", "كلب", "", "[كلب]"],
])("%j against %j", (before, after, ...expected) => {
  expect(marked(before, after)).toEqual(expected);
});
