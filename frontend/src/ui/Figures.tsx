import type { ReactNode } from "react";
import { title } from "./format";

export type Tone = "plain" | "info" | "good" | "warn" | "bad";

const TONES: Record<string, Tone> = {
  running: "info",
  importing: "info",
  translating: "info",
  done: "good",
  succeeded: "good",
  ready: "good",
  queued: "warn",
  stopping: "warn",
  failed: "bad",
  lost: "bad",
};

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function State({ state }: { state: string }) {
  return (
    <Badge tone={TONES[state]}>
      <i className="dot" />
      {title(state)}
    </Badge>
  );
}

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

export function Swatch({ colour }: { colour: string }) {
  return <i className="swatch" style={{ background: `var(${colour})` }} />;
}
