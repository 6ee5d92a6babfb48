import { useMutation, useQuery } from "@tanstack/react-query";
import { Dices, Image } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import { modelsQuery } from "../api/queries";
import { ofImages, references, versionOf } from "../models/facts";
import { Field, Options } from "../ui/Controls";
import { Card, Page } from "../ui/Page";
import { Empty, Failure, Loaded } from "../ui/States";
import { useView } from "../ui/view";
import { shapeName, type ImageModel } from "./facts";
import { fromBase64 } from "./files";
import { OwnImages } from "./OwnImages";
import { Picture } from "./Picture";

const DRAWS = 8;

export function ImagesPage() {
  const [params, change] = useView();
  return (
    <Page title="Images" parent={{ to: "/models", label: "Models" }}>
      <Loaded query={useQuery(modelsQuery)}>
        {(models) => {
          const options = references(models, ofImages);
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
              <Operations model={model} checkpoint={versionOf(model, models)?.checkpoint} />
            </>
          ) : (
            <Card>
              <Empty icon={Image} title="No model of images yet">
                Train one of the family <code>wolf</code> or <code>pixelcnn</code>.
              </Empty>
            </Card>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Operations({ model, checkpoint }: { model: string; checkpoint?: string | null }) {
  const query = useQuery({
    queryKey: ["image model", model, checkpoint],
    queryFn: () => answer(api.GET("/api/v1/images/models/{model}", { params: { path: { model } } })),
  });
  return (
    <Loaded query={query}>
      {(known) => (
        <>
          <Draws key={`draws ${model}`} known={known} />
          <OwnImages key={model} known={known} />
        </>
      )}
    </Loaded>
  );
}

function Draws({ known }: { known: ImageModel }) {
  const [temperature, setTemperature] = useState(0.8);
  const [label, setLabel] = useState("");
  const body = { model: `${known.model}@${known.checkpoint}`, count: DRAWS, temperature, label: label || null };
  const drawing = useMutation({ mutationFn: () => answer(api.POST("/api/v1/images/synthesize", { body })) });
  const controls = (
    <>
      <label className="toggle">
        Temperature {temperature.toFixed(1)}
        <input
          type="range"
          min={0}
          max={1.2}
          step={0.1}
          value={temperature}
          onChange={({ target }) => setTemperature(Number(target.value))}
        />
      </label>
      {known.labels.length > 0 && (
        <Options
          aria-label="Label to draw"
          none="Any label"
          options={known.labels.map((own) => ({ value: own, label: own }))}
          value={label}
          onChange={setLabel}
        />
      )}
      <button disabled={drawing.isPending} onClick={() => drawing.mutate()}>
        <Dices />
        Draw
      </button>
    </>
  );
  return (
    <Card title="Images that it draws" about={shapeName(known.shape)} actions={controls}>
      <Failure error={drawing.error} />
      <div className="pictures" aria-live="polite">
        {drawing.data?.images.map((png, n) => <Picture key={n} src={fromBase64(png)} label={`Sample ${n + 1}`} />) ?? (
          <p className="muted">They appear here.</p>
        )}
      </div>
    </Card>
  );
}
