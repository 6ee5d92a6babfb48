/** What all fields of one form share. */

import { createContext, use } from "react";
import type { JobKind, FieldError } from "../api/types";

/** The fields of each kind that most jobs need, with their labels. The rest are advanced. */
export const SHORT: Record<JobKind, Record<string, string>> = {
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

/** The kind is chosen above the form, and a sweep's trials take its name and have no gate. */
export const NEVER_SHOWN = ["kind", "recipe.name", "recipe.gate"];

export const FormContext = createContext<{ mistakes: FieldError[]; elsewhere: string[] }>({
  mistakes: [],
  elsewhere: [],
});

export function useMistakes(path: string): string[] {
  return use(FormContext).mistakes.flatMap(({ field, message }) => (field === path ? message : []));
}

export const controlId = (path: string) => `field:${path}`;
