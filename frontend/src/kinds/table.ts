/**
 * What the dashboard knows of each kind of job beyond the API's schema. Other code asks this table, and never compares
 * a kind's name. A kind that is not listed here gets a plain form and a plain page.
 */

import { IMAGE_RECIPE } from "../recipes/fieldTypes";
import { toYaml } from "../recipes/recipeYaml";

interface JobKind {
  /** Whether the job's checkpoints are those of a model, which can be served. */
  makesModel: boolean;
  /** Whether the job trains a model itself. */
  trains: boolean;
  /** Whether other jobs, its trials, do its work. They have the curves, the logs and the checkpoints. */
  hasTrials: boolean;
  /** What the job's steps count. Without it, they are not shown. */
  stepsLabel?: string;
  /** What the job's `best_score` is, if it is not a metric of a model. */
  scoreName?: string;

  /** The recipe with which the form starts. All else has its default on the server. */
  starter: object;
  /** The fields that most jobs need, with their labels. The rest are advanced. */
  mainFields: Record<string, string>;
  /** Whether the form starts with the gate's fields unfolded. */
  suggestsGate: boolean;
  /** The variant of the recipe that this kind takes for a family of images, if it takes one. */
  imageRecipe?: string;
}

const DEFAULTS: JobKind = {
  makesModel: false,
  trains: false,
  hasTrials: false,
  starter: {},
  mainFields: { name: "Name" },
  suggestsGate: false,
};

const TRAINING = { makesModel: true, trains: true, stepsLabel: "Updates" };

const KINDS = {
  train: {
    ...TRAINING,
    starter: { name: "", data: {}, training: { max_minutes: 15 } },
    mainFields: {
      name: "Model name",
      "data.train": "Training corpus",
      "data.valid": "Validation corpus",
      "training.max_minutes": "Minutes",
      "model.preset": "Size",
    },
    imageRecipe: IMAGE_RECIPE,
  },
  tune: {
    ...TRAINING,
    starter: { name: "", base: "", data: {}, training: { max_minutes: 5 } },
    mainFields: {
      base: "Base model",
      name: "Model name",
      "data.train": "Training corpus",
      "data.memory": "Memory to learn",
      "data.valid": "Validation corpus",
      "training.max_minutes": "Minutes",
    },
    suggestsGate: true,
  },
  attack: {
    scoreName: "reward",
    starter: { model: "", data: {} },
    mainFields: {
      model: "Model",
      "data.test": "Test corpus",
      "method.kind": "Method",
      "method.job": "Earlier attack",
      "data.train": "Training corpus",
      name: "Name",
    },
  },
  evaluate: {
    starter: { models: [""], data: {} },
    mainFields: { models: "Models", "data.test": "Test corpus", glossary: "Glossary", memory: "Memory", name: "Name" },
  },
  translate: {
    starter: { name: "", model: "", data: {} },
    mainFields: { model: "Model", "data.text": "Text", purpose: "Purpose", name: "Name" },
  },
  sweep: {
    makesModel: true,
    hasTrials: true,
    stepsLabel: "Trials ended",
    starter: {
      name: "",
      recipe: { kind: "train", data: {}, training: { max_minutes: 5 } },
      search: { "training.learning_rate": { low: 0.0003, high: 0.003, log: true } },
      trials: 8,
    },
    mainFields: {
      name: "Model name",
      "recipe.kind": "Each trial",
      "recipe.base": "Base model",
      "recipe.data.train": "Training corpus",
      "recipe.data.valid": "Validation corpus",
      "recipe.training.max_minutes": "Minutes for each trial",
      trials: "Trials",
      search: "Settings to search",
    },
  },
  import: {
    makesModel: true,
    starter: { name: "" },
    mainFields: {
      name: "Model name",
      repository: "Hugging Face repository",
      file: "Or an exported model",
      source_language: "Source language",
      target_language: "Target language",
    },
  },
} satisfies Record<string, Partial<JobKind>>;

type KindName = keyof typeof KINDS;

/** The names of the kinds, in the order in which they are offered. */
export const KIND_NAMES = Object.keys(KINDS) as KindName[];

/** Returns what the dashboard knows of the kind of a job or a recipe. */
export const kindOf = ({ kind }: { kind: string }): JobKind => ({ ...DEFAULTS, ...KINDS[kind as KindName] });

/** Returns the recipe with which the form starts for this kind, with these fields filled in. */
export const starterRecipe = (kind: string, fields: object = {}) => ({ kind, ...kindOf({ kind }).starter, ...fields });

/** Returns the URL of the job form, filled in with this recipe. */
export const newJobLink = (recipe: object) => `/jobs/new#${new URLSearchParams({ recipe: toYaml(recipe) })}`;
