/** Saving a chart as CSV or as PNG. */

import { cssValue, dayAt, type Line } from "./lines";

/** Returns the points of the lines as CSV, with one row for each. `days` says that their x values are days. */
export function toCsv(lines: Line[], xName: string, yName: string, days = false): string {
  // A spreadsheet would run a cell that starts like a formula.
  const quote = (cell: string) => `"${cell.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const xCell = (x: number) => (days ? dayAt(x).toISOString().slice(0, 10) : x);
  const rows = lines.flatMap((line) => line.xs.map((x, n) => `${quote(line.label)},${xCell(x)},${line.ys[n] ?? ""}`));
  return [["series", xName, yName].map(quote).join(), ...rows, ""].join("\r\n");
}

/** Has the browser download `content` as a file of this name. */
export function downloadFile(content: Blob, name: string) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

/** Downloads a plot as a PNG file, with the background, the title and the legend that it has on the page. */
export function downloadPng(plot: HTMLCanvasElement, title: string, lines: Line[], name: string) {
  const rowHeight = 20 * devicePixelRatio;
  const size = { width: plot.width + rowHeight, height: plot.height + rowHeight * (lines.length + 2.5) };
  const picture = Object.assign(document.createElement("canvas"), size);
  const context = picture.getContext("2d")!;
  context.fillStyle = cssValue("--surface");
  context.fillRect(0, 0, picture.width, picture.height);
  context.drawImage(plot, rowHeight / 2, 1.5 * rowHeight);
  context.font = `${0.65 * rowHeight}px ${cssValue("--font")}`;
  context.fillStyle = cssValue("--text");
  context.fillText(title, rowHeight, rowHeight);
  lines.forEach((line, n) => {
    context.fillStyle = cssValue(line.colour);
    context.fillText(`● ${line.label}`, rowHeight, plot.height + rowHeight * (n + 2.5));
  });
  picture.toBlob((content) => content && downloadFile(content, name));
}
