import { expect, test } from "vitest";
import { changes } from "./changes";

const marked = (before: string, after: string) =>
  changes(before, after).map((runs) => runs.map(({ text, changed }) => (changed ? `[${text}]` : text)).join(""));

test.each([
  ["A dog runs.", "A cat sleeps.", "A [dog runs].", "A [cat sleeps]."],
  ["A truck.", "A truck on ice.", "A truck.", "A truck [on ice]."],
  ["a b", "a  b", "a[ ]b", "a[  ]b"],
  ["我喜欢音乐", "我讨厌音乐", "我[喜欢]音乐", "我[讨厌]音乐"],
  ["", "كلب", "", "[كلب]"],
])("%j against %j", (before, after, ...wanted) => {
  expect(marked(before, after)).toEqual(wanted);
});
