import type { AttentionMap } from "../api/types";
import { formatPercent } from "./format";

/** Returns tokens as people can read them. A subword that continues a word starts with a dot. */
function tokenLabels(tokens: string[]): string[] {
  const hasNoSubwords = tokens.every((token) => /^(.|<.+>|▁.*)$/u.test(token));
  return tokens.map((token, position) => {
    if (token === "</s>") return "end";
    if (token.startsWith("<language:")) return "language";
    if (token.startsWith("<placeholder:")) return token.slice(1, -1).replace(":", " ");
    if (token.startsWith("▁")) return token.slice(1) || "␣";
    const continuesWord = position > 0 && !hasNoSubwords && /^[\p{L}\p{N}]/u.test(token);
    return continuesWord ? `·${token}` : token;
  });
}

/** A heat map of attention, with a row for each target token. It shows the mean of `layers`, by default all. */
export function AttentionTable({ map, layers = map.weights }: { map: AttentionMap; layers?: number[][][] }) {
  const sources = tokenLabels(map.source_tokens);
  const targets = tokenLabels(map.target_tokens);
  const weight = (row: number, column: number) =>
    layers.reduce((sum, layer) => sum + layer[row]![column]!, 0) / layers.length;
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
                <td key={column} title={`${source} → ${target}: ${formatPercent(weight(row, column))}`}>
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
