import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../api/client";
import type { AttentionRequest } from "../api/types";
import { AttentionTable } from "../ui/AttentionTable";
import { Select } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { useUrlChoice } from "../ui/urlState";

interface AttentionProps {
  label: string;
  /** The request of the translation that is shown, with one checkpoint, `news@ID`, as its model. */
  request: Omit<AttentionRequest, "sentence" | "target">;
}

/** The attention map of a translation, a sentence at a time, with the tokens that the model really read and wrote. */
export function Attention({ label, request }: AttentionProps) {
  // The chosen sentence holds only for its text, since another may not have so many.
  const text = JSON.stringify(request);
  const [chosen, setChosen] = useState({ text, sentence: "1" });
  const sentence = chosen.text === text ? chosen.sentence : "1";
  const body = { ...request, sentence: Number(sentence) };
  const query = useQuery({
    queryKey: ["attention", body],
    queryFn: ({ signal }) => unwrap(api.POST("/api/v1/attention", { body, signal })),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
  });
  const sentences = Array.from({ length: query.data?.num_sentences ?? 0 }, (_, n) => String(n + 1));
  const layers = ["mean", ...(query.data?.weights ?? []).map((_, n) => String(n + 1))];
  const [layer, chooseLayer] = useUrlChoice("layer", layers);
  const actions = (
    <>
      {sentences.length > 1 && (
        <Select
          label="Sentence"
          options={sentences}
          value={sentence}
          onChange={(sentence) => setChosen({ text, sentence })}
          labelOf={(number) => `Sentence ${number}`}
        />
      )}
      {layers.length > 2 && (
        <Select
          label="Layer"
          options={layers}
          value={layer}
          onChange={chooseLayer}
          labelOf={(number) => (number === "mean" ? "Mean of the layers" : `Layer ${number}`)}
        />
      )}
    </>
  );
  return (
    <Card
      title={`Attention of ${label}`}
      about="These are the tokens that the model read and wrote. Each row shows where it looked as it wrote that token."
      actions={actions}
    >
      <Loaded query={query}>
        {(map) =>
          map.num_sentences ? (
            <AttentionTable map={map} layers={layer === "mean" ? undefined : [map.weights[Number(layer) - 1]!]} />
          ) : (
            <p className="muted">This text is copied. None of it goes to the model.</p>
          )
        }
      </Loaded>
    </Card>
  );
}
