import { expect, test } from "vitest";
import { locateWarning } from "./warnings";

test("a warning is placed by code points, in the lines of its text", () => {
  const source = "😀 one\n😀 two three";
  expect(locateWarning({ start: 8, end: 11 }, source, 3)).toEqual({ line: 4, column: 3, excerpt: "two" });
  expect(locateWarning({ start: 0, end: 1 }, source, 1)).toEqual({ line: 1, column: 1, excerpt: "😀" });
});

test("a long excerpt is shortened", () => {
  expect(locateWarning({ start: 0, end: 200 }, "a".repeat(200), 1).excerpt).toBe(`${"a".repeat(120)}…`);
});
