import type { Model, Version } from "../api/types";
import { fixed, NONE, words } from "../ui/format";

export const nameIn = (reference: string) => reference.split(/[:@]/)[0]!;
export const servedOf = (model: Model) => model.versions.find(({ version }) => version === model.served_version);
export const scoreOf = (own?: Version) =>
  own?.score == null ? NONE : `${fixed(own.score)} ${words(own.metric ?? "")}`;

export function languagesOf(own?: { source_language: string; target_language: string | null }): string {
  return own?.target_language ? `${own.source_language} → ${own.target_language}` : (own?.source_language ?? NONE);
}

/** Every name that translates now: each model's served version, then its others, the latest first. */
export function references(models: Model[]): { value: string; label: string }[] {
  return models.flatMap((model) => {
    const usable = model.versions.filter((own) => own.checkpoint).reverse();
    const served = servedOf(model);
    return [
      ...(served ? [{ value: model.name, label: `${model.name} (${languagesOf(served)}, served)` }] : []),
      ...usable.map(({ version }) => ({ value: `${model.name}:${version}`, label: `${model.name}:${version}` })),
    ];
  });
}

/** The version's bases, the earliest first. It ends at a checkpoint that no version stands for. */
export function lineage(version: Version, models: Model[]): string[] {
  if (!version.base) return [];
  const [name, number] = version.base.split(":");
  const base = models.find((model) => model.name === name)?.versions.find((own) => own.version === Number(number));
  return [...(base ? lineage(base, models) : []), version.base];
}
