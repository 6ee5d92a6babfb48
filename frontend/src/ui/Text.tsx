/** The service's messages, users' sentences and code. */

import type { ReactNode } from "react";
import { Link } from "react-router";
import { ApiError } from "../api/client";
import type { TextSpan } from "./wordDiff";

/** A message in which `backticks` mark code. */
export function Message({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? <code key={n}>{part}</code> : part));
}

/** Returns the path of the dashboard's page for a thing that an error links to. */
function pageOf({ kind, id }: ApiError["links"][number]): string {
  const item = encodeURIComponent(id);
  return {
    job: `/jobs/${item}`,
    model: `/models/${id.split("/").map(encodeURIComponent).join("/")}`, // a borrowed one is `LENDER/NAME`
    corpus: `/corpora/${item}`,
    memory: `/memories/${item}`,
    key: "/keys",
    document: "/translate/documents",
  }[kind];
}

/** A message in which the name of each linked thing leads to its page. `links` are in the order of the text. */
export function LinkedMessage({ text, links: [link, ...laterLinks] }: { text: string; links: ApiError["links"] }) {
  if (!link) return <Message text={text} />;
  const start = text.indexOf(link.text);
  if (start < 0) return <LinkedMessage text={text} links={laterLinks} />;
  return (
    <>
      <Message text={text.slice(0, start)} />
      <Link to={pageOf(link)}>{link.text}</Link>
      <LinkedMessage text={text.slice(start + link.text.length)} links={laterLinks} />
    </>
  );
}

/** A user's text, in the direction of its script. Changed spans are marked as inserted or as deleted. */
export function Sentence({ text, mark: Mark = "ins" }: { text: string | TextSpan[]; mark?: "ins" | "del" }) {
  return (
    <p className="sentence" dir="auto">
      {typeof text === "string"
        ? text
        : text.map((span, n) => (span.changed ? <Mark key={n}>{span.text}</Mark> : span.text))}
    </p>
  );
}

/** A list of `LabelledSentence`s, one under the other. */
export function LabelledSentences({ children }: { children: ReactNode }) {
  return <dl className="lines">{children}</dl>;
}

/** A sentence with a label beside it, such as "Source". */
export function LabelledSentence({ label, ...sentence }: { label: string } & Parameters<typeof Sentence>[0]) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        <Sentence {...sentence} />
      </dd>
    </div>
  );
}

/** A block of code that scrolls. */
export function Code({ label, children }: { label: string; children: string }) {
  return (
    <pre className="code" tabIndex={0} role="group" aria-label={label}>
      {children}
    </pre>
  );
}
