import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { Dices, TextQuote } from "lucide-react";
import { answer, api } from "../api/client";
import { modelsQuery } from "../api/queries";
import { ofImages, references, translates } from "../models/facts";
import { Field, Options } from "../ui/Controls";
import { count, figure } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Failure, Loaded } from "../ui/States";
import { Table } from "../ui/Table";
import { Sentence } from "../ui/Text";
import { useView } from "../ui/view";
import { SourceText, useSourceText } from "./SourceText";
import { useTexts } from "./texts";
import { TranslateTabs } from "./TranslateTabs";

const DRAWS = 5;

export function LanguageModelsPage() {
  const [params, change] = useView();
  return (
    <Page title="Translate">
      <TranslateTabs />
      <Loaded query={useQuery(modelsQuery)}>
        {(models) => {
          const options = references(models, (own) => !translates(own) && !ofImages(own));
          const model = params.get("model") ?? options[0]?.value;
          return model ? (
            <>
              <Card>
                <div className="fields">
                  <Field label="Model">
                    {(control) => (
                      <Options {...control} options={options} value={model} onChange={(model) => change({ model })} />
                    )}
                  </Field>
                </div>
              </Card>
              <div className="halves">
                <Scores model={model} />
                <Draws key={model} model={model} />
              </div>
            </>
          ) : (
            <Card>
              <Empty icon={TextQuote} title="No language model yet">
                Train one of the family <code>transformer_lm</code> or <code>recurrent_lm</code>.
              </Empty>
            </Card>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Scores({ model }: { model: string }) {
  const input = useSourceText(useTexts(), true);
  const text = input.sent.split("\n").filter((line) => line.trim());
  const query = useQuery({
    queryKey: ["text scores", model, text],
    queryFn: async ({ signal }) => ({
      text,
      ...(await answer(api.POST("/api/v1/language-models/score", { body: { model, text }, signal }))),
    }),
    enabled: text.length > 0,
    placeholderData: keepPreviousData,
  });
  const found = text.length ? query.data : undefined;
  return (
    <Card title="Scores" about={found && `Perplexity: ${figure(found.perplexity)}`}>
      <div className="stack">
        <SourceText source={input} verb="Score" hint="Each line is scored as you type." />
        <Failure error={query.error} />
        {found && (
          <Table
            label="Scores by line"
            rows={found.scores.map((own, n) => ({ ...own, line: found.text[n]! }))}
            rowKey={(_, position) => position}
            columns={[
              { head: "Line", as: ["text"], cell: ({ line }) => <Sentence text={line} /> },
              { head: "Tokens", as: ["number"], cell: ({ tokens }) => count(tokens) },
              { head: "Log-probability", as: ["number"], cell: (own) => figure(own.log_probability) },
            ]}
          />
        )}
      </div>
    </Card>
  );
}

function Draws({ model }: { model: string }) {
  const drawing = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/language-models/sample", { body: { model, count: DRAWS } })),
  });
  const draw = (
    <button disabled={drawing.isPending} onClick={() => drawing.mutate()}>
      <Dices />
      Draw
    </button>
  );
  return (
    <Card title="Texts that it writes" actions={draw}>
      <div className="stack" aria-live="polite">
        <Failure error={drawing.error} />
        {drawing.data?.samples.map(({ text }, n) => <Sentence key={n} text={text} />) ?? (
          <p className="muted">They appear here.</p>
        )}
      </div>
    </Card>
  );
}
