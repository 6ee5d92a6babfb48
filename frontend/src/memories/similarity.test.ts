import { expect, test } from "vitest";
import { formatSimilarity, nearestPassage } from "./similarity";

test("a match is compared with the sentence that it was found for, or with the whole text", () => {
  const text = "The file is open. Close the window first.";
  expect(nearestPassage(text, "Close the file first.")).toBe("Close the window first.");
  expect(nearestPassage(text, "The file is locked. Close the window first.")).toBe(text);
  expect(nearestPassage("", "…")).toBe("");
});

test("only an exact match shows as 100%", () => {
  expect([1, 0.998, 0.75, 0.57].map(formatSimilarity)).toEqual(["100%", "99%", "75%", "57%"]);
});
