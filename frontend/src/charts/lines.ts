export interface Line {
  label: string;
  /** A CSS variable. */
  colour: string;
  xs: number[];
  /** Null is a value that was not finite. */
  ys: (number | null)[];
  smoothed?: (number | null)[];
}

export type Range = [number, number];

/** The place of the line's point that is nearest to x, or of its last. */
export function nearest({ xs }: Line, x: number | null): number {
  if (x === null) return xs.length - 1;
  return xs.reduce((best, own, n) => (Math.abs(own - x) < Math.abs(xs[best]! - x) ? n : best), 0);
}

export function toCsv(lines: Line[], xName: string, yName: string): string {
  // A spreadsheet would run a cell that starts like a formula.
  const text = (cell: string) => `"${cell.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const rows = lines.flatMap((line) => line.xs.map((x, n) => `${text(line.label)},${x},${line.ys[n] ?? ""}`));
  return [["series", xName, yName].map(text).join(), ...rows, ""].join("\r\n");
}
