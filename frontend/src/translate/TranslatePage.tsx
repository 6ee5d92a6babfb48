import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Languages } from "lucide-react";
import { useEffect } from "react";
import { Link } from "react-router";
import { answer, api } from "../api/client";
import { modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import type { Translation, TranslationWarning } from "../api/types";
import { changes } from "../ui/changes";
import { CopyButton, Field, Options, Segments, Toggle } from "../ui/Controls";
import { percent, signed } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Failure, Loading, Notice } from "../ui/States";
import { Sentence } from "../ui/Text";
import { useChoice, useView } from "../ui/view";
import { Attention } from "./Attention";
import { GlossaryChoice, ModelChoice, useModels, useScope } from "./ModelChoice";
import { Snippet } from "./Snippet";
import type { Request } from "./snippets";
import { SourceText, useSourceText } from "./SourceText";
import { linkWith, useTexts, type Texts } from "./texts";
import { TranslateTabs } from "./TranslateTabs";
import { placeOf } from "./warnings";

const ALTERNATIVES = 4; // with the best
const FORMATS = ["text", "markdown", "html", "xml"] as const;
const FORMAT_NAMES = { text: "Plain", markdown: "Markdown", html: "HTML", xml: "XML" };

function useTranslation(request: Request) {
  // Keyed by its checkpoint too, so that a promotion shows at once.
  const models = useQuery({ ...modelsQuery, enabled: useAllows("read") }).data;
  const state = models?.find((model) => model.name === request.model.split(/[:@]/)[0]);
  const wanted = Boolean(request.model) && request.text.some((line) => line.trim());
  const query = useQuery({
    queryKey: ["translation", request, state],
    queryFn: async ({ signal }) => ({
      request,
      ...(await answer(api.POST("/api/v1/translate", { body: request, signal }))),
    }),
    enabled: wanted,
    placeholderData: keepPreviousData,
  });
  return { wanted, found: wanted ? query.data : undefined, error: wanted ? query.error : null, busy: query.isFetching };
}

export function TranslatePage() {
  const [params, change] = useView();
  const models = useModels();
  const model = params.get("model") ?? models?.[0]?.value ?? "";
  const [format, chooseFormat] = useChoice("format", FORMATS);
  useEffect(() => {
    if (model && !params.has("model")) change({ model }); // or a link would follow whichever comes first
  });
  const other = params.get("other") ?? "";
  const [scope, beside, inputs] = [useScope(model), useScope(other), useTexts()];
  const mayJoinLines = format === "text" && !scope.fields.length;
  // Within one text, the service joins the lines that only wrap a sentence.
  const sendsLines = format === "text" && !(mayJoinLines && params.has("wrapped"));
  const input = useSourceText(inputs, sendsLines);
  const texts = sendsLines ? input.sent.split("\n") : [input.sent];
  const fields = Object.fromEntries(scope.fields.map((name) => [name, inputs.settled[`field.${name}`] ?? ""]));
  const request: Request = {
    model: scope.known ? model : "",
    text: texts,
    ...((scope.several || beside.several) && scope.languages),
    ...(scope.fields.length > 0 && { fields: texts.map(() => fields) }),
    ...(format !== "text" && { format }),
    ...(params.has("glossary") && { glossary: params.get("glossary")! }),
    ...(params.has("alternatives") && { n_best: ALTERNATIVES }),
  };
  const sides = [useTranslation(request), useTranslation({ ...request, model: other })].slice(0, other ? 2 : 1);

  const lines = request.text.flatMap((line, n) =>
    line.trim() ? [{ value: String(n), label: `${n + 1}. ${line.slice(0, 60)}` }] : [],
  );
  const mapped = Number((lines.find((line) => line.value === params.get("line")) ?? lines[0])?.value);
  const flag = (name: string, label: string) => (
    <Toggle checked={params.has(name)} onChange={(on) => change({ [name]: on ? 1 : null })}>
      {label}
    </Toggle>
  );

  if (models && !model) {
    return (
      <Page title="Translate">
        <Card>
          <Empty icon={Languages} title="No model can translate yet">
            One can from its job's first validation. See the <Link to="/jobs">jobs</Link>.
          </Empty>
        </Card>
      </Page>
    );
  }
  return (
    <Page title="Translate">
      <TranslateTabs />
      <Card>
        <div className="stack">
          <div className="fields">
            <ModelChoice label="Model" value={model} onChange={(model) => change({ model })} />
            <ModelChoice label="Beside" none="No second model" value={other} onChange={(other) => change({ other })} />
            {scope.choice}
            <GlossaryChoice value={request.glossary ?? ""} onChange={(glossary) => change({ glossary })} />
          </div>
          <SourceText
            source={input}
            verb="Translate"
            hint="It is translated as you type. Placeholders, addresses and tags are kept."
          />
          {scope.fields.map((name) => (
            <SourceField key={name} name={name} inputs={inputs} />
          ))}
          <div className="row wide">
            <Segments
              label="Format"
              options={FORMATS}
              value={format}
              onChange={chooseFormat}
              name={(format) => FORMAT_NAMES[format]}
            />
            {mayJoinLines && flag("wrapped", "Join wrapped lines")}
            {flag("alternatives", "Alternatives")}
            {flag("attention", "Attention map")}
            {params.has("attention") && lines.length > 1 && (
              <Options
                aria-label="Line to map"
                options={lines}
                value={String(mapped)}
                onChange={(line) => change({ line })}
              />
            )}
            {sides[0]!.wanted && <CopyButton text={linkWith(inputs.settled)} label="Copy link with text" />}
          </div>
        </div>
      </Card>
      <div className="halves">
        {sides.map((side, n) => {
          const { found } = side;
          const label = found ? `${found.model}:${found.version}` : n ? other : model;
          const source = found?.request.text[mapped];
          return (
            <div key={n} className="stack">
              <Output label={label} side={side} against={other ? sides[1 - n]?.found?.translations : undefined} />
              {params.has("attention") && found && source && (
                <Attention
                  label={label}
                  request={{
                    model: `${found.model}@${found.checkpoint}`,
                    source,
                    source_language: found.source,
                    target_language: found.target,
                    fields: found.request.fields?.[mapped],
                    format: found.request.format,
                    glossary: found.request.glossary,
                    n_best: found.request.n_best,
                  }}
                />
              )}
            </div>
          );
        })}
      </div>
      {sides[0]!.wanted && <Snippet request={request} />}
    </Page>
  );
}

function SourceField({ name, inputs: { typed, type } }: { name: string; inputs: Texts }) {
  const key = `field.${name}`;
  return (
    <Field label={name} hint="The model reads this field beside each line.">
      {(control) => (
        <input {...control} dir="auto" value={typed[key] ?? ""} onChange={(e) => type(key, e.target.value)} />
      )}
    </Field>
  );
}

interface OutputProps {
  label: string;
  side: ReturnType<typeof useTranslation>;
  /** The other model's, against which words are marked. */
  against?: Pick<Translation, "text">[];
}

function Output({ label, side: { wanted, found, error, busy }, against }: OutputProps) {
  const least = Math.min(...(found?.translations ?? []).map(({ confidence }) => confidence));
  const copy = found && <CopyButton text={found.translations.map(({ text }) => text).join("\n")} />;
  return (
    <Card
      title={label ? `Translation by ${label}` : "Translation"}
      about={least < 1 && `Confidence: ${percent(least)}${found!.translations.length > 1 ? " or more" : ""}`}
      actions={copy}
    >
      <div className="stack output" aria-live="polite" aria-busy={busy}>
        <Failure error={error} />
        {!wanted && <p className="muted">It appears here.</p>}
        {wanted && !found && !error && <Loading />}
        {found?.translations.map(({ text, score, alternatives, warning_details }, n) => (
          <div key={n} hidden={!text.trim() && !found.request.text[n]?.trim()}>
            <Sentence text={changes(against?.[n]?.text ?? text, text)[1]} />
            {alternatives.length > 0 && (
              <ul className="alternatives" aria-label="Alternatives">
                {alternatives.map((other, rank) => (
                  <li key={rank}>
                    <Sentence text={changes(text, other.text)[1]} />
                    <span className="hint" title="Its score against the best one's">
                      {signed(other.score - score, 2)}
                    </span>
                  </li>
                ))}
              </ul>
            )}
            {warning_details.map((warning, index) => (
              <Warning key={index} warning={warning} source={found.request.text[n]!} firstLine={n + 1} />
            ))}
          </div>
        ))}
      </div>
    </Card>
  );
}

function Warning({ warning, source, firstLine }: { warning: TranslationWarning; source: string; firstLine: number }) {
  const { line, column, excerpt } = placeOf(warning, source, firstLine);
  return (
    <div>
      <Notice tone="warn">{warning.message}</Notice>
      <p className="hint">
        Line {line}, column {column}: <q dir="auto">{excerpt}</q>
      </p>
    </div>
  );
}
