/** Reading models and their versions. A reference names a model as `news`, `news:3` or `news@CHECKPOINT`. */

import type { LanguagePair, Model, Version } from "../api/types";
import type { LabelledOption } from "../ui/Controls";
import { formatFixed, NO_VALUE, toWords } from "../ui/format";

/** Returns the model's name in a reference. */
export const modelName = (reference: string) => reference.split(/[:@]/)[0]!;
/** Returns the version that answers under the model's name, if there is one. */
export const servedVersion = (model: Model) => model.versions.find(({ version }) => version === model.served_version);
/** Returns a version's validation score with its metric, such as "41.1 BLEU". */
export const describeScore = (version?: Version) =>
  version?.score == null ? NO_VALUE : `${formatFixed(version.score)} ${toWords(version.metric ?? "")}`;

/** Whether a version translates. A language model and a model of images have no source language. */
export const translates = (version?: Version) => version?.source_language !== "";
/** Whether a version is a model of images. */
export const isImageModel = (version?: Version) => version?.modality === "image";
export const pairName = ({ source, target }: LanguagePair) => `${source} → ${target}`;

/** Returns the version that a reference names. For a checkpoint that no version stands for, that is the latest. */
export function findVersion(reference: string, models: Model[]): Version | undefined {
  const model = models.find(({ name }) => name === modelName(reference));
  if (!model) return undefined;
  if (reference === model.name) return servedVersion(model);
  const suffix = reference.slice(model.name.length);
  const named = model.versions.find(
    ({ version, checkpoint }) => suffix === `:${version}` || suffix === `@${checkpoint}`,
  );
  return named ?? model.versions.at(-1);
}

/** Returns the languages of a version, a corpus, a glossary or a document in words, such as "de → en". */
export function describeLanguages(subject?: {
  source_language: string;
  target_language: string | null;
  directions?: LanguagePair[];
  state?: string;
  modality?: Version["modality"];
}): string {
  if (!subject) return NO_VALUE;
  const { source_language: source, target_language: target, directions = [], state, modality } = subject;
  if (modality === "image") return "Images";
  if (directions.length > 3) return `${directions.length} language pairs`;
  if (directions.length > 1) return directions.map(pairName).join(", ");
  if (state && state !== "ready" && !source) return ""; // they are yet to be detected
  if (!source) return `Language model of ${target}`;
  return target ? `${source} → ${target}` : source;
}

/** Returns the references to the versions that pass `filter`: for each model the served one, then all, latest first. */
export function referenceOptions(
  models: Model[],
  filter: (version: Version) => boolean = () => true,
): LabelledOption[] {
  return models.flatMap((model) => {
    const usable = model.versions.filter((version) => version.checkpoint && filter(version)).reverse();
    const options = usable.map(({ version }) => `${model.name}:${version}`).map((value) => ({ value, label: value }));
    const served = servedVersion(model);
    if (!served || !filter(served)) return options;
    return [{ value: model.name, label: `${model.name} (${describeLanguages(served)}, served)` }, ...options];
  });
}

/** Returns the versions that this one was tuned from, the earliest first. It stops at a bare checkpoint. */
export function lineage(version: Version, models: Model[]): string[] {
  if (!version.base) return [];
  const [name, number] = version.base.split(":");
  const base = models
    .find((model) => model.name === name)
    ?.versions.find((candidate) => candidate.version === Number(number));
  return [...(base ? lineage(base, models) : []), version.base];
}
