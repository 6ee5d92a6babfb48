/** What the pages for images share: their types, and showing and reading pictures. */

import type { components } from "../api/schema";

export type ImageModel = components["schemas"]["ImageModelView"];
export type GivenImage = components["schemas"]["GivenImage"];

/** The families of models for images, with their names for people. */
export const IMAGE_FAMILIES = { wolf: "Wolf", pixelcnn: "PixelCNN" };

/** Returns the shape of images in words, such as "32 × 32, colour". */
export const describeShape = ({ width, height, channels }: components["schemas"]["ImageShape"]) =>
  `${width} × ${height}, ${channels === 1 ? "grey" : "colour"}`;

/** Returns the family of the model of images that a recipe trains, or undefined for any other recipe. */
export function imageFamily(recipe: Record<string, unknown>): string | undefined {
  const { family } = (recipe.model ?? {}) as { family?: string };
  return family && Object.hasOwn(IMAGE_FAMILIES, family) ? family : undefined;
}

/** Returns a URL for a PNG file that the service has sent in Base64. */
export const pngUrl = (png: string) => `data:image/png;base64,${png}`;

/** Reads a file as a data URL. */
export function readAsDataUrl(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error("That file cannot be read. Choose it again."));
    reader.readAsDataURL(file);
  });
}

/** Draws a map of weights in grey, with the largest weight white, and returns the picture's URL. */
export function drawWeights(map: number[][]): string {
  const canvas = Object.assign(document.createElement("canvas"), { width: map[0]!.length, height: map.length });
  const context = canvas.getContext("2d")!;
  const largest = map.flat().reduce((a, b) => Math.max(a, b));
  map.forEach((row, y) =>
    row.forEach((weight, x) => {
      context.fillStyle = `hsl(0 0% ${(100 * weight) / largest}%)`;
      context.fillRect(x, y, 1, 1);
    }),
  );
  return canvas.toDataURL();
}

/** An image with an optional caption. It is enlarged without smoothing, so that every pixel shows. */
export function Picture({ src, label, caption }: { src: string; label: string; caption?: string }) {
  return (
    <figure className="picture">
      <img src={src} alt={label} />
      {caption && (
        <figcaption className="hint">
          <bdi>{caption}</bdi>
        </figcaption>
      )}
    </figure>
  );
}
