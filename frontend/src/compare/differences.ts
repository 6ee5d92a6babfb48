export interface Setting {
  path: string;
  /** One for each recipe; undefined where it has no such setting. */
  values: (string | undefined)[];
  differs: boolean;
}

function flatten(value: unknown, path: string): [string, string][] {
  if (value == null) return [];
  if (typeof value !== "object") return [[path, typeof value === "string" ? value : JSON.stringify(value)]];
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) {
    return value.length ? [[path, value.join(", ")]] : [];
  }
  return Object.entries(value).flatMap(([key, part]) => flatten(part, path ? `${path}.${key}` : key));
}

/** Every setting that any of the recipes has, by its dotted path. */
export function settingsOf(recipes: unknown[]): Setting[] {
  const flat = recipes.map((recipe) => new Map(flatten(recipe, "")));
  return [...new Set(flat.flatMap((own) => [...own.keys()]))].sort().map((path) => {
    const values = flat.map((own) => own.get(path));
    return { path, values, differs: new Set(values).size > 1 };
  });
}
