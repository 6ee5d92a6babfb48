import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import type { AttentionMap } from "../api/types";
import { Select } from "../ui/Controls";
import { percent } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import { useChoice } from "../ui/view";

interface AttentionProps {
  label: string;
  /** One checkpoint: `news@ID`. */
  model: string;
  source: string;
  target: string;
}

/** A piece that goes on from the last one starts with a dot. */
function shown(token: string, position: number): string {
  if (token === "</s>") return "end";
  return token.startsWith("▁") ? token.slice(1) || "␣" : position && /^[\p{L}\p{N}]/u.test(token) ? `·${token}` : token;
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
        {(map) => <Map map={map} layers={layer === "mean" ? map.weights : [map.weights[Number(layer) - 1]!]} />}
      </Loaded>
    </Card>
  );
}

function Map({ map, layers }: { map: AttentionMap; layers: number[][][] }) {
  const [sources, targets] = [map.source_tokens.map(shown), map.target_tokens.map(shown)];
  const weight = (row: number, column: number) =>
    layers.reduce((sum, own) => sum + own[row]![column]!, 0) / layers.length;
  return (
    <div className="scroller" tabIndex={0} role="group" aria-label="Attention map">
      <table className="attention">
        <thead>
          <tr>
            <td />
            {sources.map((token, n) => (
              <th key={n} scope="col">
                <bdi>{token}</bdi>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {targets.map((target, row) => (
            <tr key={row}>
              <th scope="row">
                <bdi>{target}</bdi>
              </th>
              {sources.map((source, column) => (
                <td key={column} title={`${source} → ${target}: ${percent(weight(row, column))}`}>
                  <i style={{ opacity: weight(row, column) ** 0.7 }} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
