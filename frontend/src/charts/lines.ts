/** The lines of a chart, and their colours. */

export interface Line {
  label: string;
  /** The name of a CSS variable. */
  colour: string;
  xs: number[];
  /** Null stands for a value that was not finite. */
  ys: (number | null)[];
  smoothed?: (number | null)[];
}

export type XRange = [number, number];

const DAY_MILLISECONDS = 86_400_000;

/** Returns the x of a day such as `2030-01-31` on an axis of days, which counts them from 1970 in UTC. */
export const xOfDay = (day: string) => Date.parse(day) / DAY_MILLISECONDS;
/** Returns the day that is nearest to an x on an axis of days. */
export const dayAt = (x: number) => new Date(Math.round(x) * DAY_MILLISECONDS);

/** Returns the index of the line's point that is nearest to `x`, or of its last point if `x` is null. */
export function nearestIndex({ xs }: Line, x: number | null): number {
  if (x === null) return xs.length - 1;
  return xs.reduce((best, pointX, n) => (Math.abs(pointX - x) < Math.abs(xs[best]! - x) ? n : best), 0);
}

const NUM_COLOURS = 8; // as in styles/tokens.css

/** Returns the CSS variable of the colour for the line at this position. */
export const seriesColour = (position: number) => `--series-${(position % NUM_COLOURS) + 1}`;

/** Returns the position of a job's colour, which is a hash of its id. */
const colourPosition = (id: string) =>
  [...id].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65_521, 0) % NUM_COLOURS;

/** Returns a colour for each job. A job has the same one everywhere, unless an earlier job in `ids` has taken it. */
export function jobColours(ids: string[]): string[] {
  const taken = new Set<number>();
  return ids.map((id) => {
    if (taken.size === NUM_COLOURS) taken.clear();
    let position = colourPosition(id);
    while (taken.has(position)) position = (position + 1) % NUM_COLOURS;
    taken.add(position);
    return seriesColour(position);
  });
}

export const jobColour = (id: string) => seriesColour(colourPosition(id));

/** Returns the value of a CSS variable in the current theme. A canvas cannot read variables by itself. */
export function cssValue(variable: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}
