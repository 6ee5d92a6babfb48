import { expect, test } from "vitest";
import { axisScale, smooth, withDetail, withExtremesMarked } from "./curves";
import { toCsv } from "./downloads";
import { jobColour, jobColours } from "./lines";

const points = (...pairs: [number, number][]) => pairs.map(([step, value]) => ({ step, value, time: "" }));

test("tokens are read between the points that report them, in both directions", () => {
  const scale = axisScale({ "train/tokens": points([10, 100], [20, 500]) }, "tokens")!;
  expect([0, 5, 15, 99].map(scale.toX)).toEqual([0, 50, 300, 500]);
  expect(scale.toStep(300)).toBe(15);
  expect(axisScale({}, "time")).toBeNull();
});

test("smoothing starts at the first value and keeps gaps", () => {
  expect(
    smooth(
      [4, null, 1].map((value) => ({ value, extreme: false })),
      0.5,
    ),
  ).toEqual([4, null, 2]);
});

test("the spikes that downsampling has kept do not raise the smoothed line", () => {
  const downsampled = points([0, 2], [40, 8], [63, 2], [64, 2], [70, 8], [90, 1], [127, 2]);
  expect(smooth(withExtremesMarked({ a: downsampled }, 0, 2).a!, 0.5)).toEqual([2, 2, 2, 2, 2, 2, 2]);
  expect(smooth(withExtremesMarked({ a: downsampled }, 0, 300).a!, 0.5)[1]).toBe(6);
});

test("a zoomed range replaces only its own points", () => {
  const merged = withDetail({ a: points([0, 1], [10, 1], [20, 1]) }, { a: points([9, 2], [11, 2]) });
  expect(merged.a).toEqual(points([0, 1], [9, 2], [11, 2], [20, 1]));
});

test("jobs in one chart differ in colour, and the first keeps its own", () => {
  const ids = ["a", "i", "q", "y"];
  expect(new Set(ids.map(jobColour)).size).toBe(1);
  expect(new Set(jobColours(ids)).size).toBe(4);
  expect(jobColours(ids)[0]).toBe(jobColour("a"));
});

test("a label in a spreadsheet is no formula", () => {
  const line = { label: '=SUM("a")', colour: "", xs: [1, 2], ys: [-3, null] };
  expect(toCsv([line], "step", "loss")).toBe(`"series","step","loss"\r\n"'=SUM(""a"")",1,-3\r\n"'=SUM(""a"")",2,\r\n`);
});
