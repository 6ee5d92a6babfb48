/** Filling a memory, and how its imports have gone. */

import { useQuery } from "@tanstack/react-query";
import { Import } from "lucide-react";
import { memoryImportsQuery } from "../api/queries";
import type { Memory, MemoryImport } from "../api/types";
import { listLines } from "../corpora/ImportReport";
import { StateBadge } from "../ui/Figures";
import { formatCount, formatCountOf, formatDate, toWords } from "../ui/format";
import { Card } from "../ui/Page";
import { EmptyState, Loaded, Notice } from "../ui/States";
import { Pager } from "../ui/Table";
import { usePaging } from "../ui/urlState";
import { MemoryForm } from "./MemoryForm";

/** A memory's imports, the newest first, and the form that starts another. */
export function Imports({ memory }: { memory: Memory }) {
  const paging = usePaging(10);
  const query = useQuery(memoryImportsQuery(memory.name, { limit: paging.limit, offset: paging.offset }));
  return (
    <>
      <Card title="Imports" flush>
        <Loaded query={query}>
          {({ items, total }) =>
            total ? (
              <>
                <ul className="entries" aria-label="Imports">
                  {items.map((filling) => (
                    <ImportItem key={filling.id} filling={filling} />
                  ))}
                </ul>
                <Pager paging={paging} total={total} />
              </>
            ) : (
              <EmptyState icon={Import} title="Nothing has been imported">
                {memory.may_write && "Choose corpora or files below."}
              </EmptyState>
            )
          }
        </Loaded>
      </Card>
      {memory.may_write && memory.state !== "importing" && (
        <Card title="Fill from corpora or files">
          <MemoryForm memory={memory} />
        </Card>
      )}
    </>
  );
}

function ImportItem({ filling }: { filling: MemoryImport }) {
  const { state, corpora, files, total, written, report, error, created_at } = filling;
  return (
    <li>
      <div className="row">
        <StateBadge state={state} />
        <bdi className="name signature">{[...corpora, ...files].join(", ")}</bdi>
        <span className="hint">{formatDate(created_at)}</span>
      </div>
      {state === "importing" && <progress aria-label="Import" value={total ? written / total : 0} />}
      {(state !== "failed" || written > 0) && <p className="muted">{describeProgress(filling)}</p>}
      {leftOut(filling).map((line) => (
        <p key={line} className="hint">
          {line}
        </p>
      ))}
      {report?.warnings?.map((warning, n) => (
        <Notice key={n} tone="warn">
          {warning}
        </Notice>
      ))}
      {error && (
        <Notice tone="bad" title="Why the import failed">
          {error}
        </Notice>
      )}
    </li>
  );
}

function describeProgress({ state, total, written }: MemoryImport): string {
  if (total === null) return "A worker will read and check the pairs first.";
  if (state === "done") return `${formatCountOf(written, "pair")} written.`;
  return `${formatCount(written)} of ${formatCountOf(total, "pair")} written.`;
}

/** Returns a line for each cause for which an import has left pairs out. */
function leftOut({ report }: MemoryImport): string[] {
  const describe = (label: string, count: number, lines?: number[]) =>
    [`${label}: ${formatCount(count)}`, listLines(lines)].filter(Boolean).join(" · ");
  const skipped = Object.entries(report?.skipped ?? {}).map(([cause, count]) =>
    describe(`Skipped as ${toWords(cause)}`, count, report?.skipped_lines?.[cause]),
  );
  if (!report?.blank_pairs) return skipped;
  return [describe("Dropped as blank", report.blank_pairs, report.blank_lines), ...skipped];
}

/** A notice that a memory's latest import is under way, has failed or has left something out, if so. */
export function LatestImportNotice({ memory, onOpen }: { memory: Memory; onOpen: () => void }) {
  const filling = memory.latest_import;
  if (!filling) return null;
  const notice = (tone: "info" | "warn", text: string) => (
    <Notice tone={tone} action={<button onClick={onOpen}>See the import</button>}>
      {text}
    </Notice>
  );
  if (filling.state === "importing") return notice("info", `An import is under way. ${describeProgress(filling)}`);
  const isLastChange = !memory.changed_at || Date.parse(memory.changed_at) <= Date.parse(filling.finished_at!);
  if (!isLastChange) return null;
  if (filling.state === "failed") return notice("warn", "The latest import has failed.");
  const hasRemarks = leftOut(filling).length > 0 || Boolean(filling.report?.warnings?.length);
  return hasRemarks && notice("warn", "The latest import has left pairs out, or has warnings.");
}
