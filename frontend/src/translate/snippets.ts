/** A request as code. The key is read from the environment, so a snippet is safe to pass on. */

export interface Request {
  model: string;
  text: string[];
  source?: string;
  target?: string;
  fields?: Record<string, string>[];
  format?: "text" | "markdown" | "html" | "xml";
  glossary?: string;
  n_best?: number;
}

const forShell = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

export function asCurl(origin: string, request: Request): string {
  return [
    `curl ${forShell(`${origin}/api/v1/translate`)}`,
    `-H "Authorization: Bearer \${TOLMACH_KEY:?set it to an API key from ${origin}/keys}"`,
    `-H 'Content-Type: application/json'`,
    `-d ${forShell(JSON.stringify(request))}`,
  ].join(" \\\n  ");
}

export function asPython(origin: string, { model, text, ...options }: Request): string {
  const literal = (value: unknown) => JSON.stringify(value); // JSON's strings, numbers and objects are Python's too
  const given = [
    literal(model),
    literal(text),
    ...Object.entries(options).map(([name, value]) => `${name}=${literal(value)}`),
  ];
  return [
    "from tolmach import Client",
    "",
    `client = Client(${literal(origin)})  # with an API key from ${origin}/keys in TOLMACH_KEY`,
    `answer = client.translate(${given.join(", ")})`,
    `for translation in answer["translations"]:`,
    `    print(translation["text"])`,
  ].join("\n");
}
