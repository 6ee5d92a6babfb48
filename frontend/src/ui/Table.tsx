import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "./format";
import { usePaging } from "./urlState";

export interface Column<Row> {
  head: string;
  cell: (row: Row) => ReactNode;
  /**
   * How the column is set. `number` is aligned right, `minor` is left out on a phone, `bare` has a heading for screen
   * readers only, `tight` is as narrow as its content, and `text` holds sentences.
   */
  classes?: ("number" | "minor" | "bare" | "tight" | "text")[];
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  rowKey: (row: Row, position: number) => string | number;
}

/** A table with a row for each item. A column that is given as `false` is left out. */
export function Table<Row>({ label, rows, columns, rowKey }: TableProps<Row>) {
  const shownColumns = columns.filter((column) => column !== false);
  return (
    <div className="scroller" tabIndex={0} role="group" aria-label={label}>
      <table className="table">
        <thead>
          <tr>
            {shownColumns.map(({ head, classes }, n) => (
              <th key={n} scope="col" className={classes?.join(" ")}>
                <span>{head}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, position) => (
            <tr key={rowKey(row, position)}>
              {shownColumns.map(({ cell, classes }, n) => (
                <td key={n} className={classes?.join(" ")}>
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

/** The buttons that turn a list's pages. Nothing is shown if the list has only one page. */
export function Pager({
  paging,
  total,
  label = "Pages",
}: {
  paging: ReturnType<typeof usePaging>;
  total: number;
  label?: string;
}) {
  const { page, limit, offset, turnTo } = paging;
  const pages = Math.max(1, Math.ceil(total / limit));
  if (pages === 1 && page === 1) return null;
  const range = offset < total ? `${formatCount(offset + 1)}–${formatCount(Math.min(offset + limit, total))}` : "None";
  return (
    <nav className="pager" aria-label={label}>
      <span className="muted">
        {range} of {formatCount(total)}
      </span>
      <button aria-label="Previous page" disabled={page === 1} onClick={() => turnTo(Math.min(page - 1, pages))}>
        <ChevronLeft />
      </button>
      <button aria-label="Next page" disabled={page >= pages} onClick={() => turnTo(page + 1)}>
        <ChevronRight />
      </button>
    </nav>
  );
}
