/**
 * A recipe's YAML is the form's only state. As on the server, every value is read as text, so that the corpus `no`
 * and the name `007` stay what they are.
 */

import { isMap, isNode, parseDocument, Scalar, stringify, visit, type Document } from "yaml";

export type Value = string | null | undefined | Value[] | Mapping;
export interface Mapping {
  [key: string]: Value;
}

const NULL = /^(|~|null|Null|NULL)$/;
const STYLE = { lineWidth: 0, flowCollectionPadding: false };

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const toYaml = (recipe: object) => stringify(recipe, { ...STYLE, aliasDuplicateObjects: false });

const parse = (text: string): Document => parseDocument(text, { schema: "failsafe", prettyErrors: true });

/** The recipe, or what is wrong with its syntax. */
export function read(text: string): Mapping | Error {
  const document = parse(text);
  if (document.errors[0]) return new Error(document.errors[0].message.replace(/:?\n[^]*/, "."));
  visit(document, {
    Scalar(place, node) {
      if (place !== "key" && node.type === "PLAIN" && NULL.test(String(node.value))) node.value = null;
    },
  });
  try {
    const recipe: unknown = document.toJS();
    return isMapping(recipe) ? recipe : new Error("A recipe is a mapping, which starts with its `kind`.");
  } catch (error) {
    return error as Error; // an alias without its anchor
  }
}

/** The text with this recipe in it. What has not changed keeps its comments and its layout. */
export function write(text: string, recipe: Mapping): string {
  const document = parse(text);

  function node(value: Value) {
    const plain = (part: Value): unknown => {
      if (Array.isArray(part)) return part.map(plain);
      if (isMapping(part)) return new Map(entries(part).map(([key, own]) => [key, plain(own)]));
      if (part === null) return new Scalar("null");
      return Object.assign(new Scalar(part ?? ""), NULL.test(part ?? "") && { type: Scalar.QUOTE_DOUBLE });
    };
    return document.createNode(plain(value));
  }
  function update(path: string[], before: Value, after: Value) {
    if (JSON.stringify(before) === JSON.stringify(after)) return;
    const held = document.getIn(path, true);
    if (!(isMapping(before) && isMapping(after) && isMap(held) && keepsOrder(before, after))) {
      if (path.length) document.setIn(path, Object.assign(node(after), isNode(held) && { comment: held.comment }));
      else document.contents = node(after);
      return;
    }
    if (!held.items.length) held.flow = false; // `{}` was only a place to fill
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      if (after[key] === undefined) document.deleteIn([...path, key]);
      else update([...path, key], before[key], after[key]);
    }
  }

  update([], read(text) as Mapping, recipe);
  try {
    return document.toString(STYLE);
  } catch {
    return write("{}", recipe); // the change has taken away an anchor that an alias needs
  }
}

const entries = (mapping: Mapping) => Object.entries(mapping).filter(([, value]) => value !== undefined);

/** Whether deleting keys and adding some at the end is enough. */
function keepsOrder(before: Mapping, after: Mapping): boolean {
  const keys = entries(after).map(([key]) => key);
  return Object.keys(before)
    .filter((key) => keys.includes(key))
    .every((key, n) => keys[n] === key);
}
