import type { components } from "../api/schema";

export type ImageModel = components["schemas"]["ImageModelView"];
export type GivenImage = components["schemas"]["GivenImage"];

export const FAMILIES = { wolf: "Wolf", pixelcnn: "PixelCNN" };

export const shapeName = ({ width, height, channels }: components["schemas"]["ImageShape"]) =>
  `${width} × ${height}, ${channels === 1 ? "grey" : "colour"}`;

/** Of a recipe that trains a model of images, and otherwise undefined. */
export function imageFamily(recipe: Record<string, unknown>): string | undefined {
  const { family } = (recipe.model ?? {}) as { family?: string };
  return recipe.kind === "train" && family && Object.hasOwn(FAMILIES, family) ? family : undefined;
}
