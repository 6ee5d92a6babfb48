import type { Direction, Model, Version } from "../api/types";
import { fixed, NONE, words } from "../ui/format";

export const nameIn = (reference: string) => reference.split(/[:@]/)[0]!;
export const servedOf = (model: Model) => model.versions.find(({ version }) => version === model.served_version);
export const scoreOf = (own?: Version) =>
  own?.score == null ? NONE : `${fixed(own.score)} ${words(own.metric ?? "")}`;

/** Of a language model, it has no source. */
export const translates = (own?: Version) => own?.source_language !== "";
export const ofImages = (own?: Version) => own?.target_language === "";
export const pairName = ({ source, target }: Direction) => `${source} → ${target}`;

/** The version behind `news`, `news:3` or `news@ID`. For a checkpoint that is no version's best, the latest. */
export function versionOf(reference: string, models: Model[]): Version | undefined {
  const model = models.find((own) => own.name === nameIn(reference));
  if (!model || reference === model.name) return model && servedOf(model);
  const rest = reference.slice(model.name.length);
  const named = model.versions.find((own) => rest === `:${own.version}` || rest === `@${own.checkpoint}`);
  return named ?? model.versions.at(-1);
}

export function languagesOf(own?: {
  source_language: string;
  target_language: string | null;
  directions?: Direction[];
  state?: string;
}): string {
  const directions = own?.directions ?? [];
  if (directions.length > 3) return `${directions.length} language pairs`;
  if (directions.length > 1) return directions.map(pairName).join(", ");
  if (own?.state && own.state !== "ready" && !own.source_language) return ""; // they are yet to be detected
  if (own?.source_language === "") return own.target_language ? `Language model of ${own.target_language}` : "Images";
  return own?.target_language ? `${own.source_language} → ${own.target_language}` : (own?.source_language ?? NONE);
}

/** Every name that answers now: each model's served version, then its others, the latest first. */
export function references(
  models: Model[],
  wanted: (own: Version) => boolean = () => true,
): { value: string; label: string }[] {
  return models.flatMap((model) => {
    const usable = model.versions.filter((own) => own.checkpoint && wanted(own)).reverse();
    const served = servedOf(model);
    return [
      ...(served && wanted(served)
        ? [{ value: model.name, label: `${model.name} (${languagesOf(served)}, served)` }]
        : []),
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
