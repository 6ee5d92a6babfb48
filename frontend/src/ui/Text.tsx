import type { ReactNode } from "react";
import type { Run } from "./changes";

/** The service's own sentences, in which `backticks` mark code. */
export function Prose({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part));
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
