/** A request to translate as code to copy. The code reads its key from the environment, so it is safe to pass on. */

import { Link } from "react-router";
import { basePath, PROJECT_HEADER, visibleProject } from "../api/project";
import { useAllows, useSession } from "../api/session";
import { CopyButton, RadioGroup } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Code } from "../ui/Text";
import { useUrlChoice } from "../ui/urlState";

const LANGUAGES = ["curl", "python"] as const;

/** A card with the request as a curl command or as a Python program. */
export function CodeSnippet({ request }: { request: TranslationRequest }) {
  const [language, choose] = useUrlChoice("code", LANGUAGES);
  const code = { curl: asCurl, python: asPython }[language](location.origin, request, visibleProject());
  const actions = (
    <>
      <RadioGroup
        label="Language"
        options={LANGUAGES}
        value={language}
        onChange={choose}
        labelOf={(option) => (option === "curl" ? option : "Python")}
      />
      <CopyButton text={code} label="Copy code" />
    </>
  );
  return (
    <Card title="From your own code" actions={actions}>
      <div className="stack">
        <p className="muted">
          It needs an API key with the scope “translate”. <WhereToGetAKey /> Then run{" "}
          <code>export TOLMACH_KEY=tol_…</code> with that key.
        </p>
        <Code label="This request as code">{code}</Code>
      </div>
    </Card>
  );
}

/** A sentence that tells this user where to get an API key. */
function WhereToGetAKey() {
  const isPerson = useSession().is_person;
  if (!useAllows("admin"))
    return isPerson ? "Ask a manager for one." : "Use the one that you signed in with, or ask an admin for one.";
  if (visibleProject())
    return (
      <>
        Create one under <Link to="/keys">Keys</Link>.
      </>
    );
  return (
    <>
      Create one under <Link to="/keys">Keys</Link>, or with <code>tolmach keys create NAME --scope translate</code>.
    </>
  );
}

export interface TranslationRequest {
  model: string;
  text: string[];
  source?: string;
  target?: string;
  fields?: Record<string, string>[];
  format?: "text" | "markdown" | "html" | "xml";
  glossary?: string;
  memory?: string;
  context?: string;
  n_best?: number;
}

const quoteForShell = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

function asCurl(origin: string, request: TranslationRequest, project?: string): string {
  return [
    `curl ${quoteForShell(`${origin}/api/v1/translate`)}`,
    `-H "Authorization: Bearer \${TOLMACH_KEY:?set it to an API key from ${origin}${basePath()}/keys}"`,
    ...(project ? [`-H ${quoteForShell(`${PROJECT_HEADER}: ${project}`)}`] : []),
    `-H 'Content-Type: application/json'`,
    `-d ${quoteForShell(JSON.stringify(request))}`,
  ].join(" \\\n  ");
}

function asPython(origin: string, { model, text, ...options }: TranslationRequest, project?: string): string {
  const literal = (value: unknown) => JSON.stringify(value); // JSON's strings, numbers and objects are Python's too
  const callArguments = [
    literal(model),
    literal(text),
    ...Object.entries(options).map(([name, value]) => `${name}=${literal(value)}`),
  ];
  const clientArguments = literal(origin) + (project ? `, project=${literal(project)}` : "");
  return [
    "from tolmach import Client",
    "",
    `client = Client(${clientArguments})  # with an API key from ${origin}${basePath()}/keys in TOLMACH_KEY`,
    `answer = client.translate(${callArguments.join(", ")})`,
    `for translation in answer["translations"]:`,
    `    print(translation["text"])`,
  ].join("\n");
}
