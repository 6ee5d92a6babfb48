export const fromBase64 = (png: string) => `data:image/png;base64,${png}`;

export function dataUrl(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error("That file cannot be read. Choose it again."));
    reader.readAsDataURL(file);
  });
}

/** A grey picture of a map, in which its largest weight is white. */
export function pictureOf(map: number[][]): string {
  const canvas = Object.assign(document.createElement("canvas"), { width: map[0]!.length, height: map.length });
  const [context, largest] = [canvas.getContext("2d")!, map.flat().reduce((one, other) => Math.max(one, other))];
  map.forEach((row, y) =>
    row.forEach((weight, x) => {
      context.fillStyle = `hsl(0 0% ${(100 * weight) / largest}%)`;
      context.fillRect(x, y, 1, 1);
    }),
  );
  return canvas.toDataURL();
}
