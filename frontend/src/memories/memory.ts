/** Reading translation memories. */

import type { Memory, Model } from "../api/types";
import { describeLanguages, servedVersion } from "../models/model";
import type { LabelledOption } from "../ui/Controls";
import { formatCount } from "../ui/format";

/** Returns the path of a memory's page. */
export const memoryPage = (name: string) => `/memories/${encodeURIComponent(name)}`;

/** Returns a count of entries with its noun, such as "1 entry" or "1,200 entries". */
export const formatEntries = (count: number) => `${formatCount(count)} ${count === 1 ? "entry" : "entries"}`;

/** Returns the memories that can be used, as the options of a dropdown. */
export function memoryOptions(memories: Memory[] = []): LabelledOption[] {
  return memories
    .filter((memory) => memory.state === "ready")
    .map((memory) => ({ value: memory.name, label: `${memory.name} (${describeLanguages(memory)})` }));
}

/** Whether two tags name one language, whatever their scripts and regions. The service checks those. */
export const isSameLanguage = (tag: string, other: string) => languageOf(tag) === languageOf(other);

const languageOf = (tag: string) => tag.split(/[-_]/)[0]!.toLowerCase();

/** Returns the model to tune on a memory: one that is served for its languages, and their default if there is one. */
export function modelToTune(memory: Memory, models: Model[]): Model | undefined {
  const candidates = models.filter((model) => {
    const served = servedVersion(model);
    const hasPair = served?.directions.some(
      ({ source, target }) =>
        isSameLanguage(source, memory.source_language) && isSameLanguage(target, memory.target_language),
    );
    return hasPair && !served?.fields.length;
  });
  return candidates.find((model) => model.default) ?? candidates[0];
}
