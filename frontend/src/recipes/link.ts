import type { JobKind } from "../api/types";
import { toYaml } from "./document";

/** Where a form starts. All else has its default on the server. */
const STARTERS: Record<JobKind, object> = {
  train: { name: "", data: {}, training: { max_minutes: 15 } },
  tune: { name: "", base: "", data: {}, training: { max_minutes: 5 } },
  attack: { model: "", data: {} },
  evaluate: { models: [""], data: {} },
  translate: { name: "", model: "", data: {} },
  sweep: {
    name: "",
    recipe: { kind: "train", data: {}, training: { max_minutes: 5 } },
    search: { "training.learning_rate": { low: 0.0003, high: 0.003, log: true } },
    trials: 8,
  },
  import: { name: "" },
};

export const starter = (kind: JobKind, given: object = {}) => ({ kind, ...STARTERS[kind], ...given });

export const newJobLink = (recipe: object) => `/jobs/new#${new URLSearchParams({ recipe: toYaml(recipe) })}`;
