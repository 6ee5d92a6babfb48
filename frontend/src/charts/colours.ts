const COUNT = 8; // as in styles/tokens.css

export const colour = (position: number) => `--series-${(position % COUNT) + 1}`;

const place = (id: string) => [...id].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65_521, 0) % COUNT;

/** A job has the same colour everywhere, unless an earlier one in the same chart has taken it. */
export function jobColours(ids: string[]): string[] {
  const taken = new Set<number>();
  return ids.map((id) => {
    if (taken.size === COUNT) taken.clear();
    let own = place(id);
    while (taken.has(own)) own = (own + 1) % COUNT;
    taken.add(own);
    return colour(own);
  });
}

export const jobColour = (id: string) => colour(place(id));
