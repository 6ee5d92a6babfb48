/** Notices, and what is shown in place of content that is loading, has failed or is empty. */

import { CircleAlert, CircleCheck, Info, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { LinkedMessage } from "./Text";

const ICONS = { info: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

interface NoticeProps {
  tone: keyof typeof ICONS;
  title?: string;
  action?: ReactNode;
  links?: ApiError["links"];
  children: string;
}

/** A message in a coloured box, with an optional title and button. */
export function Notice({ tone, title, action, links = [], children }: NoticeProps) {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>
        {title && <strong>{title}</strong>}
        <p>
          <LinkedMessage text={children} links={links} />
        </p>
      </div>
      {action}
    </div>
  );
}

/** A notice with the message of an error, or nothing if there is no error. */
export function ErrorNotice({ error }: { error: Error | null }) {
  return (
    error && (
      <Notice tone="bad" links={error instanceof ApiError ? error.links : []}>
        {error.message}
      </Notice>
    )
  );
}

/** What a list shows while it has no items, with the next step. */
export function EmptyState(props: { icon: LucideIcon; title: string; children?: ReactNode; action?: ReactNode }) {
  return (
    <div className="empty">
      <props.icon />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
      {props.action}
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: Error | null; refetch: () => unknown };
  children: (data: T) => ReactNode;
}

/**
 * Renders a query's data, or else a spinner or its error. Data that was once fetched stays if a later fetch fails,
 * unless the service says that it is gone (see cache.ts).
 */
export function Loaded<T>({ query, children }: LoadedProps<T>) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  const retry = <button onClick={() => query.refetch()}>Try again</button>;
  return (
    <Notice tone="bad" action={retry}>
      {query.error.message}
    </Notice>
  );
}
