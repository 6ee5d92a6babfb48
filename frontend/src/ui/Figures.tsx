/** Badges and headline figures. */

import type { ReactNode } from "react";
import { toTitle } from "./format";

export type Tone = "plain" | "info" | "good" | "warn" | "bad";

const STATE_TONES: Record<string, Tone> = {
  running: "info",
  importing: "info",
  translating: "info",
  done: "good",
  succeeded: "good",
  ready: "good",
  queued: "warn",
  stopping: "warn",
  deleting: "warn",
  failed: "bad",
  lost: "bad",
};

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** A badge with the state of a job, a corpus, a document or a worker, in that state's colour. */
export function StateBadge({ state }: { state: string }) {
  return (
    <Badge tone={STATE_TONES[state]}>
      <i className="dot" />
      {toTitle(state)}
    </Badge>
  );
}

/** A row of headline figures, each of which is a `Stat`. */
export function Stats({ children }: { children: ReactNode }) {
  return <dl className="stats">{children}</dl>;
}

export function Stat({ label, note, children }: { label: string; note?: ReactNode; children: ReactNode }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd className="value">{children}</dd>
      {note && <dd className="hint">{note}</dd>}
    </div>
  );
}

/** A small square in the colour of a chart's line. `colour` is the name of a CSS variable. */
export function Swatch({ colour }: { colour: string }) {
  return <i className="swatch" style={{ background: `var(${colour})` }} />;
}
