import type { TuningBase } from "../api/results";
import { count, fixed, percent, words } from "../ui/format";
import { Notice } from "../ui/States";

/** How much a tuning has kept of what its base knew, and by what means. */
export function BaseDomain({ base: { domain, replayed = [], interpolation } }: { base: TuningBase }) {
  if (domain === undefined) return null; // an earlier release did not measure it
  const corpora = replayed.map(({ corpus, pairs }) => `${count(pairs)} pairs of ${corpus}`);
  const sentences = [
    domain ? changeOf(domain) : "It could not be measured. To see it, evaluate both models on text of the base's kind.",
    corpora.length > 0 && `Each epoch replayed ${corpora.join(" and ")}.`,
    interpolation && `The base's weights were mixed back in at ${percent(interpolation)}.`,
  ];
  return (
    <Notice tone="info" title="The base's own domain">
      {sentences.filter(Boolean).join(" ")}
    </Notice>
  );
}

function changeOf({ corpora, pairs, before, after }: NonNullable<TuningBase["domain"]>): string {
  const metrics = "bleu" in after || "chrf" in after ? ["bleu", "chrf"] : ["loss"];
  const changes = metrics
    .filter((metric) => metric in before && metric in after)
    .map((metric) => `${words(metric)} went from ${fixed(before[metric])} to ${fixed(after[metric])}`);
  return `On ${count(pairs)} pairs of ${corpora.join(", ")}, ${changes.join(", and ")}.`;
}
