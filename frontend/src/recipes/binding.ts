/** One place in a recipe: its shape, its value, and the way to change it. */

import { isMapping, type Mapping, type Value } from "./document";
import type { Group, Shape } from "./shapes";

export type Of<Is extends Shape["is"]> = Extract<Shape, { is: Is }>;

export interface Binding<Own extends Shape = Shape> {
  path: string;
  shape: Own;
  value: Value;
  set: (value: Value) => void;
}

export const within = (path: string, key: string | number) => (path ? `${path}.${key}` : String(key));

/** `sgd` is short for `{kind: sgd}`, and a corpus's name for `{corpus: NAME}`. */
export function expanded({ shape, value }: Binding): Mapping {
  if (typeof value !== "string") return isMapping(value) ? value : {};
  return shape.is === "variants"
    ? { kind: value }
    : shape.is === "group" && "corpus" in shape.fields
      ? { corpus: value }
      : {};
}

export function kindOf(binding: Binding<Of<"variants">>): string {
  const { kind } = expanded(binding);
  return typeof kind === "string" ? kind : Object.keys(binding.shape.byKind)[0]!;
}

/** The fields that the place has now. */
export function groupOf(binding: Binding): Group | undefined {
  const { shape } = binding;
  if (shape.is !== "variants") return shape.is === "group" ? shape : undefined;
  const kind = kindOf({ ...binding, shape });
  return Object.hasOwn(shape.byKind, kind) ? shape.byKind[kind] : undefined;
}

export function focus(binding: Binding, key: string): Binding | undefined {
  const { shape, path, set } = binding;
  if (shape.is === "variants" && key === "kind") return kindBinding({ ...binding, shape });
  const [field, mapping] = [groupOf(binding)?.fields[key], expanded(binding)];
  if (!field) return undefined;
  function setField(value: Value) {
    const changed: Mapping = { ...mapping, [key]: value };
    const empty = Object.values(changed).every((own) => own === undefined);
    // An empty section says nothing, unless it must be there, or being there is what turns it on.
    set(empty && !shape.required && !shape.nullable ? undefined : changed);
  }
  return { path: within(path, key), shape: field, value: mapping[key], set: setField };
}

export function focusOn(binding: Binding, path: string): Binding | undefined {
  return path.split(".").reduce<Binding | undefined>((found, key) => found && focus(found, key), binding);
}

/** Another kind keeps the settings that it has too. */
function kindBinding(binding: Binding<Of<"variants">>): Binding {
  const { shape, path, value, set } = binding;
  function setKind(kind: Value) {
    const next = typeof kind === "string" ? shape.byKind[kind] : undefined;
    if (!next) return set(undefined);
    const shared = (key: string) =>
      key !== "kind" && key in next.fields && next.fields[key]!.is === groupOf(binding)?.fields[key]?.is;
    set({ kind, ...Object.fromEntries(Object.entries(expanded(binding)).filter(([key]) => shared(key))) });
  }
  const off = shape.nullable && value == null;
  const description = (!off && groupOf(binding)?.description) || shape.description;
  return {
    path: within(path, "kind"),
    shape: {
      is: "choice",
      options: Object.keys(shape.byKind),
      description,
      nullable: shape.nullable,
      required: !shape.nullable,
    },
    value: off ? undefined : kindOf(binding),
    set: setKind,
  };
}

/** What a new item of a list, or a section that is turned on, starts as. */
export function blank(shape: Shape): Value {
  if (shape.is === "either") return blank(shape.simple);
  if (shape.is === "choice") return shape.options[0];
  if (shape.is === "list") return [blank(shape.item)];
  return shape.is === "text" || shape.is === "boolean" ? "" : {};
}

/** A default, in the form that a recipe's text has. */
export function asValue(given: unknown): Value {
  if (Array.isArray(given)) return given.map(asValue);
  if (isMapping(given)) return Object.fromEntries(Object.entries(given).map(([key, own]) => [key, asValue(own)]));
  return given == null ? undefined : typeof given === "string" ? given : JSON.stringify(given);
}
