/** What the form knows of each kind of job beyond its schema. A kind that is not listed here works without that. */

import { toYaml } from "./recipeYaml";

/** The kinds of job, in the order in which they are offered. */
export const KINDS = ["train", "tune", "attack", "evaluate", "translate", "sweep", "import"] as const;

/** The fields of each kind that most jobs need, with their labels. The rest are advanced. */
export const MAIN_FIELDS: Record<string, Record<string, string>> = {
  train: {
    name: "Model name",
    "data.train": "Training corpus",
    "data.valid": "Validation corpus",
    "training.max_minutes": "Minutes",
    "model.preset": "Size",
  },
  tune: {
    base: "Base model",
    name: "Model name",
    "data.train": "Training corpus",
    "data.valid": "Validation corpus",
    "training.max_minutes": "Minutes",
  },
  attack: {
    model: "Model",
    "data.test": "Test corpus",
    "method.kind": "Method",
    "method.job": "Earlier attack",
    "data.train": "Training corpus",
    name: "Name",
  },
  evaluate: { models: "Models", "data.test": "Test corpus", glossary: "Glossary", name: "Name" },
  translate: { model: "Model", "data.text": "Text", purpose: "Purpose", name: "Name" },
  sweep: {
    name: "Model name",
    "recipe.kind": "Each trial",
    "recipe.base": "Base model",
    "recipe.data.train": "Training corpus",
    "recipe.data.valid": "Validation corpus",
    "recipe.training.max_minutes": "Minutes for each trial",
    trials: "Trials",
    search: "Settings to search",
  },
  import: {
    name: "Model name",
    repository: "Hugging Face repository",
    file: "Or an exported model",
    source_language: "Source language",
    target_language: "Target language",
  },
};

/** The fields that the form never shows. The kind is chosen above it, and a sweep's trials take its name and no gate. */
export const NEVER_SHOWN = ["kind", "recipe.name", "recipe.gate"];

/** The recipe with which the form starts, for each kind. All else has its default on the server. */
const STARTERS: Record<string, object> = {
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

/** Returns the recipe with which the form starts for this kind, with these fields filled in. */
export const starterRecipe = (kind: string, fields: object = {}) => ({ kind, ...STARTERS[kind], ...fields });

/** Returns the URL of the job form, filled in with this recipe. */
export const newJobLink = (recipe: object) => `/jobs/new#${new URLSearchParams({ recipe: toYaml(recipe) })}`;
