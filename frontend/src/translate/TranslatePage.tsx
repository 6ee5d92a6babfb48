import { Languages } from "lucide-react";
import { useEffect } from "react";
import { Link } from "react-router";
import { useAllows } from "../api/session";
import { MemoryChoice } from "../memories/MemoryChoice";
import { CopyButton, Dropdown, Field, RadioGroup, Toggle } from "../ui/Controls";
import { Card, Page } from "../ui/Page";
import { EmptyState } from "../ui/States";
import { useUrlChoice, useUrlParams } from "../ui/urlState";
import { Attention } from "./Attention";
import { CodeSnippet, type TranslationRequest } from "./CodeSnippet";
import { GlossaryChoice, ModelChoice, useModelOptions, useModelSignature } from "./ModelChoice";
import { linkWithTexts, SourceText, useSourceText, useTexts, type Texts } from "./SourceText";
import { TranslateTabs } from "./TranslateTabs";
import { TranslationCard } from "./TranslationCard";
import { useTranslation } from "./useTranslation";

const N_BEST = 4; // the best translation and three alternatives
const FORMATS = ["text", "markdown", "html", "xml"] as const;
const FORMAT_NAMES = { text: "Plain", markdown: "Markdown", html: "HTML", xml: "XML" };

/** Translates a text as it is typed, with one model or with two side by side. */
export function TranslatePage() {
  const [params, setParams] = useUrlParams();
  const mayRead = useAllows("read");
  const models = useModelOptions();
  const model = params.get("model") ?? models?.[0]?.value ?? "";
  const secondModel = params.get("other") ?? "";
  const [format, chooseFormat] = useUrlChoice("format", FORMATS);
  useEffect(() => {
    if (model && !params.has("model")) setParams({ model }); // or a link would follow whichever comes first
  });
  const signature = useModelSignature(model);
  const secondSignature = useModelSignature(secondModel);

  const inputs = useTexts();
  const mayJoinLines = format === "text" && !signature.fields.length;
  // Within one text, the service joins the lines that only wrap a sentence.
  const sendsLines = format === "text" && !(mayJoinLines && params.has("wrapped"));
  const input = useSourceText(inputs, sendsLines);
  const texts = sendsLines ? input.toSend.split("\n") : [input.toSend];
  const fields = Object.fromEntries(signature.fields.map((name) => [name, inputs.settled[`field.${name}`] ?? ""]));
  const request: TranslationRequest = {
    model: signature.isKnown ? model : "",
    text: texts,
    ...((signature.isMultilingual || secondSignature.isMultilingual) && signature.languages),
    ...(signature.fields.length > 0 && { fields: texts.map(() => fields) }),
    ...(format !== "text" && { format }),
    ...(params.has("glossary") && { glossary: params.get("glossary")! }),
    ...(params.has("memory") && { memory: params.get("memory")! }),
    ...(inputs.settled.context && { context: inputs.settled.context }),
    ...(params.has("alternatives") && { n_best: N_BEST }),
  };
  const first = useTranslation(request);
  const second = useTranslation({ ...request, model: secondModel });
  const sides = secondModel ? [first, second] : [first];

  const lineOptions = request.text.flatMap((line, n) =>
    line.trim() ? [{ value: String(n), label: `${n + 1}. ${line.slice(0, 60)}` }] : [],
  );
  const chosenLine = lineOptions.find((option) => option.value === params.get("line")) ?? lineOptions[0];
  const attentionLine = Number(chosenLine?.value);
  const flagToggle = (name: string, label: string) => (
    <Toggle checked={params.has(name)} onChange={(on) => setParams({ [name]: on ? 1 : null })}>
      {label}
    </Toggle>
  );

  if (models && !model) {
    return (
      <Page title="Translate">
        <Card>
          <EmptyState icon={Languages} title="No model can translate yet">
            {mayRead ? (
              <>
                A model can translate once its job has run its first validation. See the <Link to="/jobs">jobs</Link>.
              </>
            ) : (
              "Ask whoever has given you access to train one, or to make a borrowed one the default."
            )}
          </EmptyState>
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
            <ModelChoice label="Model" value={model} onChange={(model) => setParams({ model })} />
            <ModelChoice
              label="Beside"
              none="No second model"
              value={secondModel}
              onChange={(name) => setParams({ other: name })}
            />
            {signature.languageField}
            <GlossaryChoice value={request.glossary ?? ""} onChange={(glossary) => setParams({ glossary })} />
            <MemoryChoice value={request.memory ?? ""} onChange={(memory) => setParams({ memory })} />
            <FurtherText
              name="context"
              label="Context"
              hint="The sentence before, or the context of an entry."
              inputs={inputs}
            />
          </div>
          <SourceText
            source={input}
            verb="Translate"
            hint="It is translated as you type. Placeholders, addresses and tags are kept."
          />
          {signature.fields.map((name) => (
            <FurtherText
              key={name}
              name={`field.${name}`}
              label={name}
              hint="The model reads this field beside each line."
              inputs={inputs}
            />
          ))}
          <div className="row wide">
            <RadioGroup
              label="Format"
              options={FORMATS}
              value={format}
              onChange={chooseFormat}
              labelOf={(format) => FORMAT_NAMES[format]}
            />
            {mayJoinLines && flagToggle("wrapped", "Join wrapped lines")}
            {flagToggle("alternatives", "Alternatives")}
            {flagToggle("attention", "Attention map")}
            {params.has("attention") && lineOptions.length > 1 && (
              <Dropdown
                aria-label="Line to map"
                options={lineOptions}
                value={String(attentionLine)}
                onChange={(line) => setParams({ line })}
              />
            )}
            {first.hasInput && <CopyButton text={linkWithTexts(inputs.settled)} label="Copy link with text" />}
          </div>
        </div>
      </Card>
      <div className="halves">
        {sides.map((side, n) => {
          const { response } = side;
          const chosenModel = side === first ? model : secondModel;
          const opposite = side === first ? second : first;
          const label = response ? `${response.model}:${response.version}` : chosenModel;
          const source = response?.request.text[attentionLine];
          return (
            <div key={n} className="stack">
              <TranslationCard label={label} side={side} against={opposite.response?.translations} />
              {params.has("attention") && response && source && (
                <Attention
                  label={response.memory ? `${label}, without the memory` : label}
                  request={{
                    model: `${response.model}@${response.checkpoint}`,
                    source,
                    source_language: response.source,
                    target_language: response.target,
                    fields: response.request.fields?.[attentionLine],
                    format: response.request.format,
                    glossary: response.request.glossary,
                    context: response.request.context,
                    n_best: response.request.n_best,
                  }}
                />
              )}
            </div>
          );
        })}
      </div>
      {first.hasInput && <CodeSnippet request={request} />}
    </Page>
  );
}

/** The input for a text that goes with the source: its context, or a further source field of the model. */
function FurtherText({ name, label, hint, inputs }: { name: string; label: string; hint: string; inputs: Texts }) {
  const { typed, setText } = inputs;
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <input
          {...control}
          dir="auto"
          autoComplete="off"
          value={typed[name] ?? ""}
          onChange={(event) => setText(name, event.target.value)}
        />
      )}
    </Field>
  );
}
