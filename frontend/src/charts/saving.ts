import type { Line } from "./lines";
import { paint } from "./options";

export function save(content: Blob, name: string) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

/** The plot on its background, with the title and the legend that the page has beside it. */
export function savePicture(plot: HTMLCanvasElement, title: string, lines: Line[], name: string) {
  const row = 20 * devicePixelRatio;
  const size = { width: plot.width + row, height: plot.height + row * (lines.length + 2.5) };
  const picture = Object.assign(document.createElement("canvas"), size);
  const pen = picture.getContext("2d")!;
  pen.fillStyle = paint("--surface");
  pen.fillRect(0, 0, picture.width, picture.height);
  pen.drawImage(plot, row / 2, 1.5 * row);
  pen.font = `${0.65 * row}px ${paint("--font")}`;
  pen.fillStyle = paint("--text");
  pen.fillText(title, row, row);
  lines.forEach((line, n) => {
    pen.fillStyle = paint(line.colour);
    pen.fillText(`● ${line.label}`, row, plot.height + row * (n + 2.5));
  });
  picture.toBlob((content) => content && save(content, name));
}
