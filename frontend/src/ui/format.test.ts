import { expect, test } from "vitest";
import { parseWholeNumber } from "./format";

test.each(["1000000", " 1.000.000 ", "1,000,000", "1 000 000", "1\u202f000\u202f000", "1’000’000", "1_000_000"])(
  "%s is a million",
  (text) => expect(parseWholeNumber(text)).toBe(1_000_000),
);

test.each(["1.5", "1,00", "0.500", "1.000,000", "1.000.", "1e6", "-1", "5k", "", "9".repeat(400)])(
  "%s is not guessed at",
  (text) => expect(parseWholeNumber(text)).toBeUndefined(),
);
