import { Link } from "react-router";
import type { Hardening } from "../api/results";
import { fixed, percent, title, words } from "../ui/format";
import { Card } from "../ui/Page";
import { Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { LeftOutNotice } from "./LeftOutNotice";

export function HardeningReport({ report }: { report: Hardening }) {
  const rows = Object.entries(report.models).map(([role, row]) => ({ role, ...row }));
  const warnings = [...new Set(rows.flatMap((row) => row.warnings ?? []))];
  return (
    <>
      <LeftOutNotice {...report} />
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      <Card
        title="Hardening"
        about={`Raw BLEU on ${report.corpus}, under ${words(report.attack.kind)}. A control is tuned as long, without it.`}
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
                  {role === "hardened" && step === 0 ? "Base, kept as the best" : title(role)}
                </Link>
              ),
            },
            { head: "Clean", as: ["number"], cell: (row) => fixed(row.clean.bleu) },
            { head: "Attacked", as: ["number"], cell: (row) => <b>{fixed(row.attacked.bleu)}</b> },
            rows.some((row) => row.replayed) && {
              head: "Under the base's attack",
              as: ["number"],
              cell: (row) => fixed(row.replayed?.bleu),
            },
            { head: "Won back", as: ["number"], cell: (row) => percent(row.won_back) },
          ]}
        />
      </Card>
    </>
  );
}
