/** What stands in for content: loading, errors and emptiness. */

import { CircleAlert, CircleCheck, Info, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { LinkedProse } from "./Text";

const ICONS = { info: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

interface NoticeProps {
  tone: keyof typeof ICONS;
  title?: string;
  action?: ReactNode;
  links?: ApiError["links"];
  children: string;
}

export function Notice({ tone, title, action, links = [], children }: NoticeProps) {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>
        {title && <strong>{title}</strong>}
        <p>
          <LinkedProse text={children} links={links} />
        </p>
      </div>
      {action}
    </div>
  );
}

export function Failure({ error }: { error: Error | null }) {
  return (
    error && (
      <Notice tone="bad" links={error instanceof ApiError ? error.links : []}>
        {error.message}
      </Notice>
    )
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode; action?: ReactNode }) {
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

/** What has once been read stays, even if reading it again fails, unless it is gone (see cache.ts). */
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
