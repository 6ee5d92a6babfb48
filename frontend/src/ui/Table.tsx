import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { count } from "./format";
import type { usePage } from "./view";

export interface Column<Row> {
  head: string;
  cell: (row: Row) => ReactNode;
  /** `number` is set right; `minor` is left out on a phone; `bare` has a head for screen readers only. */
  as?: ("number" | "minor" | "bare" | "tight" | "text")[];
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  rowKey: (row: Row, position: number) => string | number;
}

export function Table<Row>({ label, rows, columns, rowKey }: TableProps<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="scroller" tabIndex={0} role="group" aria-label={label}>
      <table className="table">
        <thead>
          <tr>
            {shown.map(({ head, as }, n) => (
              <th key={n} scope="col" className={as?.join(" ")}>
                <span>{head}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, position) => (
            <tr key={rowKey(row, position)}>
              {shown.map(({ cell, as }, n) => (
                <td key={n} className={as?.join(" ")}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Pager({
  paging,
  total,
  label = "Pages",
}: {
  paging: ReturnType<typeof usePage>;
  total: number;
  label?: string;
}) {
  const { page, limit, offset, turn } = paging;
  const pages = Math.max(1, Math.ceil(total / limit));
  if (pages === 1 && page === 1) return null;
  const range = offset < total ? `${count(offset + 1)}–${count(Math.min(offset + limit, total))}` : "None";
  return (
    <nav className="pager" aria-label={label}>
      <span className="muted">
        {range} of {count(total)}
      </span>
      <button aria-label="Previous page" disabled={page === 1} onClick={() => turn(Math.min(page - 1, pages))}>
        <ChevronLeft />
      </button>
      <button aria-label="Next page" disabled={page >= pages} onClick={() => turn(page + 1)}>
        <ChevronRight />
      </button>
    </nav>
  );
}
