import type { AttentionMap } from "../api/types";
import { percent } from "./format";

/** A piece that goes on from the last one starts with a dot, unless all are single characters. */
function shown(tokens: string[]): string[] {
  const spelt = tokens.every((token) => /^(.|<.+>|▁.*)$/u.test(token));
  return tokens.map((token, position) => {
    if (token === "</s>") return "end";
    if (token.startsWith("<language:")) return "language";
    if (token.startsWith("<placeholder:")) return token.slice(1, -1).replace(":", " ");
    if (token.startsWith("▁")) return token.slice(1) || "␣";
    return position && !spelt && /^[\p{L}\p{N}]/u.test(token) ? `·${token}` : token;
  });
}

/** The mean of these layers, or else of all. */
export function AttentionTable({ map, layers = map.weights }: { map: AttentionMap; layers?: number[][][] }) {
  const [sources, targets] = [shown(map.source_tokens), shown(map.target_tokens)];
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
