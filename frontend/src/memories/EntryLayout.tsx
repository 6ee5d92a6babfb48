import type { ReactNode } from "react";
import { formatDate } from "../ui/format";

interface EntryLayoutProps {
  source: ReactNode;
  target: ReactNode;
  badge?: ReactNode;
  context: string;
  author: string;
  time: string;
  actions: ReactNode;
}

/** An entry or a suggestion: its two texts side by side, above who wrote it and when, and its buttons. */
export function EntryLayout({ source, target, badge, context, author, time, actions }: EntryLayoutProps) {
  return (
    <>
      <div className="halves pair">
        <div>{source}</div>
        <div>{target}</div>
      </div>
      <div className="row apart">
        <p className="hint signature">
          {badge} <bdi>{author}</bdi> · {formatDate(time)}
          {context && (
            <>
              {" · Context: "}
              <bdi>{context}</bdi>
            </>
          )}
        </p>
        {actions && <div className="row">{actions}</div>}
      </div>
    </>
  );
}
