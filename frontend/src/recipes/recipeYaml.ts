/**
 * Reads and edits a recipe's YAML, which is the form's only state. As on the server, every value is read as text, so
 * that the corpus `no` and the name `007` stay what they are.
 */

import { isMap, isNode, parseDocument, Scalar, stringify, visit, type Document } from "yaml";

export type Value = string | null | undefined | Value[] | Mapping;
export interface Mapping {
  [key: string]: Value;
}

const YAML_NULL = /^(|~|null|Null|NULL)$/;
const STYLE = { lineWidth: 0, flowCollectionPadding: false };

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const toYaml = (recipe: object) => stringify(recipe, { ...STYLE, aliasDuplicateObjects: false });

const parse = (text: string): Document => parseDocument(text, { schema: "failsafe", prettyErrors: true });

/** Returns the recipe in a text, or an error that says what is wrong with its syntax. */
export function parseRecipe(text: string): Mapping | Error {
  const document = parse(text);
  if (document.errors[0]) return new Error(document.errors[0].message.replace(/:?\n[^]*/, "."));
  visit(document, {
    Scalar(place, node) {
      if (place !== "key" && node.type === "PLAIN" && YAML_NULL.test(String(node.value))) node.value = null;
    },
  });
  try {
    const recipe: unknown = document.toJS();
    return isMapping(recipe) ? recipe : new Error("A recipe is a mapping, which starts with its `kind`.");
  } catch (error) {
    return error as Error; // an alias without its anchor
  }
}

/** Returns `text` changed so that it holds `recipe`. What has not changed keeps its comments and its layout. */
export function updateYaml(text: string, recipe: Mapping): string {
  const document = parse(text);

  function createNode(value: Value) {
    const toYamlValue = (part: Value): unknown => {
      if (Array.isArray(part)) return part.map(toYamlValue);
      if (isMapping(part)) return new Map(definedEntries(part).map(([key, field]) => [key, toYamlValue(field)]));
      if (part === null) return new Scalar("null");
      const scalar = new Scalar(part ?? "");
      if (YAML_NULL.test(part ?? "")) scalar.type = Scalar.QUOTE_DOUBLE; // or it would be read back as null
      return scalar;
    };
    return document.createNode(toYamlValue(value));
  }
  function update(path: string[], before: Value, after: Value) {
    if (JSON.stringify(before) === JSON.stringify(after)) return;
    const existing = document.getIn(path, true);
    const canEditInPlace = isMapping(before) && isMapping(after) && isMap(existing) && keepsOrder(before, after);
    if (!canEditInPlace) {
      const replacement = createNode(after);
      if (path.length && isNode(existing)) replacement.comment = existing.comment;
      if (path.length) document.setIn(path, replacement);
      else document.contents = replacement;
      return;
    }
    if (!existing.items.length) existing.flow = false; // `{}` was only a place to fill
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      if (after[key] === undefined) document.deleteIn([...path, key]);
      else update([...path, key], before[key], after[key]);
    }
  }

  update([], parseRecipe(text) as Mapping, recipe);
  try {
    return document.toString(STYLE);
  } catch {
    return updateYaml("{}", recipe); // the change has taken away an anchor that an alias needs
  }
}

const definedEntries = (mapping: Mapping) => Object.entries(mapping).filter(([, value]) => value !== undefined);

/** Whether `before` can be turned into `after` by deleting keys and adding some at the end. */
function keepsOrder(before: Mapping, after: Mapping): boolean {
  const keys = definedEntries(after).map(([key]) => key);
  return Object.keys(before)
    .filter((key) => keys.includes(key))
    .every((key, n) => keys[n] === key);
}
