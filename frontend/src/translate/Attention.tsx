import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { AttentionTable } from "../ui/AttentionTable";
import { Select } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { useChoice } from "../ui/view";

interface AttentionProps {
  label: string;
  /** One checkpoint: `news@ID`. */
  model: string;
  source: string;
  target: string;
  fields?: Record<string, string>;
  source_language: string;
  target_language: string;
}

export function Attention({ label, ...body }: AttentionProps) {
  const query = useQuery({
    queryKey: ["attention", body],
    queryFn: ({ signal }) => answer(api.POST("/api/v1/attention", { body, signal })),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
  });
  const layers = ["mean", ...(query.data?.weights ?? []).map((_, n) => String(n + 1))];
  const [layer, choose] = useChoice("layer", layers);
  const name = (own: string) => (own === "mean" ? "Mean of the layers" : `Layer ${own}`);
  return (
    <Card
      title={`Attention of ${label}`}
      about="Each row shows where it looks in the source as it writes that token."
      actions={
        layers.length > 2 && <Select label="Layer" options={layers} value={layer} onChange={choose} name={name} />
      }
    >
      <Loaded query={query}>
        {(map) => (
          <AttentionTable map={map} layers={layer === "mean" ? undefined : [map.weights[Number(layer) - 1]!]} />
        )}
      </Loaded>
    </Card>
  );
}
