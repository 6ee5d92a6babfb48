/** What a tuning has kept of its base's knowledge, and what a hardening has won back. */

import { Link } from "react-router";
import type { HardeningResult, TuningBase } from "../api/types";
import { formatCount, formatFixed, formatPercent, joinSentences, toTitle, toWords } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { LeftOutNotice } from "./SentenceList";

/** Says how the tuned model scores on its base's validation data, and what was done to keep that score. */
export function BaseDomainNotice({ base: { domain, replayed = [], interpolation } }: { base: TuningBase }) {
  if (domain === undefined) return null; // release 0.1 did not measure it
  const corpora = replayed.map(({ corpus, pairs }) => `${formatCount(pairs)} pairs of ${corpus}`);
  const sentences = [
    domain
      ? describeChange(domain)
      : "It could not be measured. To see it, evaluate both models on text of the base's kind.",
    corpora.length > 0 && `Each epoch replayed ${corpora.join(" and ")}.`,
    interpolation && `The base's weights were mixed back in at ${formatPercent(interpolation)}.`,
  ];
  return (
    <Notice tone="info" title="The base's own domain">
      {joinSentences(...sentences)}
    </Notice>
  );
}

/** Returns a sentence with the scores on the base's data before and after the tuning. */
function describeChange({ corpora, pairs, before, after }: NonNullable<TuningBase["domain"]>): string {
  const metrics = "bleu" in after || "chrf" in after ? ["bleu", "chrf"] : ["loss"];
  const changes = metrics
    .filter((metric) => metric in before && metric in after)
    .map((metric) => `${toWords(metric)} went from ${formatFixed(before[metric])} to ${formatFixed(after[metric])}`);
  return `On ${formatCount(pairs)} pairs of ${corpora.join(", ")}, ${changes.join(", and ")}.`;
}

/** A table of the base, the hardened model and any controls, with their scores on clean and on attacked text. */
export function HardeningReport({ report }: { report: HardeningResult }) {
  const rows = Object.entries(report.models).map(([role, row]) => ({ role, ...row }));
  const warnings = [...new Set(rows.flatMap((row) => row.warnings ?? []))];
  return (
    <>
      <LeftOutNotice report={report} />
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      <Card
        title="Hardening"
        about={`Raw BLEU on ${report.corpus}, under ${toWords(report.attack.kind)}. A control is tuned for as long, without that attack.`}
        flush
      >
        <Table
          label="Hardening by model"
          rows={rows}
          rowKey={({ role }) => role}
          columns={[
            {
              head: "Model",
              cell: ({ role, job, step }) => (
                <Link className="name" to={`/jobs/${job}`}>
                  {role === "hardened" && step === 0 ? "Base, kept as the best" : toTitle(role)}
                </Link>
              ),
            },
            { head: "Clean", classes: ["number"], cell: (row) => formatFixed(row.clean.bleu) },
            { head: "Attacked", classes: ["number"], cell: (row) => <b>{formatFixed(row.attacked.bleu)}</b> },
            rows.some((row) => row.replayed) && {
              head: "Under the base's attack",
              classes: ["number"],
              cell: (row) => formatFixed(row.replayed?.bleu),
            },
            { head: "Won back", classes: ["number"], cell: (row) => formatPercent(row.won_back) },
          ]}
        />
      </Card>
    </>
  );
}
