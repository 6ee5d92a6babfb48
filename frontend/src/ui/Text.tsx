import type { ReactNode } from "react";
import { Link } from "react-router";
import type { ApiError } from "../api/client";
import type { Run } from "./changes";

/** The service's own sentences, in which `backticks` mark code. */
export function Prose({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part));
}

function pageOf({ kind, id }: ApiError["links"][number]): string {
  const item = encodeURIComponent(id);
  return {
    job: `/jobs/${item}`,
    model: `/models/${item}`,
    corpus: `/corpora/${item}`,
    key: "/keys",
    document: "/translate/documents",
  }[kind];
}

/** A refusal, in which each thing that stands in the way leads to its page. The links are in the order of the text. */
export function LinkedProse({ text, links: [link, ...others] }: { text: string; links: ApiError["links"] }) {
  if (!link) return <Prose text={text} />;
  const start = text.indexOf(link.text);
  if (start < 0) return <LinkedProse text={text} links={others} />;
  return (
    <>
      <Prose text={text.slice(0, start)} />
      <Link to={pageOf(link)}>{link.text}</Link>
      <LinkedProse text={text.slice(start + link.text.length)} links={others} />
    </>
  );
}

/** Users' text, in the direction of its own script. Changed runs are marked as taken out or as put in. */
export function Sentence({ text, mark: Mark = "ins" }: { text: string | Run[]; mark?: "ins" | "del" }) {
  return (
    <p className="sentence" dir="auto">
      {typeof text === "string"
        ? text
        : text.map((run, n) => (run.changed ? <Mark key={n}>{run.text}</Mark> : run.text))}
    </p>
  );
}

/** Labelled sentences, one under the other. */
export function Lines({ children }: { children: ReactNode }) {
  return <dl className="lines">{children}</dl>;
}

export function Line({ label, ...sentence }: { label: string } & Parameters<typeof Sentence>[0]) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        <Sentence {...sentence} />
      </dd>
    </div>
  );
}

export function Code({ label, children }: { label: string; children: string }) {
  return (
    <pre className="code" tabIndex={0} role="group" aria-label={label}>
      {children}
    </pre>
  );
}
