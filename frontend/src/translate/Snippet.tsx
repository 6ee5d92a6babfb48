import { Link } from "react-router";
import { useAllows } from "../api/session";
import { CopyButton, Segments } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Code } from "../ui/Text";
import { useChoice } from "../ui/view";
import { asCurl, asPython, type Request } from "./snippets";

const LANGUAGES = ["curl", "python"] as const;

export function Snippet({ request }: { request: Request }) {
  const [language, choose] = useChoice("code", LANGUAGES);
  const code = { curl: asCurl, python: asPython }[language](location.origin, request);
  const actions = (
    <>
      <Segments
        label="Language"
        options={LANGUAGES}
        value={language}
        onChange={choose}
        name={(own) => (own === "curl" ? own : "Python")}
      />
      <CopyButton text={code} label="Copy code" />
    </>
  );
  return (
    <Card title="From your own code" actions={actions}>
      <div className="stack">
        <p className="muted">
          It needs an API key with the scope “translate”. <KeySource /> Then run <code>export TOLMACH_KEY=tol_…</code>{" "}
          with that key.
        </p>
        <Code label="This request as code">{code}</Code>
      </div>
    </Card>
  );
}

function KeySource() {
  if (!useAllows("admin")) return "Use the one that you signed in with, or ask an admin for one.";
  return (
    <>
      Create one under <Link to="/keys">Keys</Link>, or with <code>tolmach keys create NAME --scope translate</code>.
    </>
  );
}
