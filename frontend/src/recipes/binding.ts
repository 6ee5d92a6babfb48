/** What ties a field of the form to its place in the recipe, and to the errors that the service has found there. */

import { createContext, use } from "react";
import type { FieldError } from "../api/types";
import type { FieldType, FieldTypeOf, GroupType } from "./fieldTypes";
import { isMapping, type Mapping, type Value } from "./recipeYaml";

/** One place in a recipe: its dotted path, its type, its value, and the way to change that. */
export interface Binding<Type extends FieldType = FieldType> {
  path: string;
  type: Type;
  value: Value;
  set: (value: Value) => void;
}

/** What all fields of a form share: the recipe's errors, and the paths that a section leaves to another. */
export const FormContext = createContext<{ errors: FieldError[]; shownElsewhere: string[] }>({
  errors: [],
  shownElsewhere: [],
});

/** Returns the messages of the errors at exactly this path. */
export function useErrorsAt(path: string): string[] {
  const { errors } = use(FormContext);
  return errors.filter(({ field }) => field === path).map(({ message }) => message);
}

/** Returns the DOM id of the control for this path. */
export const controlId = (path: string) => `field:${path}`;

export const joinPath = (path: string, key: string | number) => (path ? `${path}.${key}` : String(key));

/** Whether `path` is the path `section`, or lies below it. */
export const isWithin = (path: string, section: string) => `${path}.`.startsWith(`${section}.`);

/** Returns a section's value as a mapping. `sgd` is short for `{kind: sgd}`, and a name for `{corpus: NAME}`. */
export function asMapping({ type, value }: Binding): Mapping {
  if (typeof value !== "string") return isMapping(value) ? value : {};
  if (type.is === "variants") return { [type.tag]: value };
  return type.is === "group" && "corpus" in type.fields ? { corpus: value } : {};
}

/** Returns the name of the variant that a section has now. The first is the default. */
function chosenVariant(binding: Binding<FieldTypeOf<"variants">>): string {
  const { tag, byTag } = binding.type;
  const name = asMapping(binding)[tag];
  return typeof name === "string" ? name : Object.keys(byTag)[0]!;
}

/** Returns the fields that a section has now, or undefined if it is no section or names an unknown variant. */
export function currentGroup(binding: Binding): GroupType | undefined {
  const { type } = binding;
  if (type.is !== "variants") return type.is === "group" ? type : undefined;
  const name = chosenVariant({ ...binding, type });
  return Object.hasOwn(type.byTag, name) ? type.byTag[name] : undefined;
}

/** Returns the binding for one field of a section, or undefined if the section has no such field now. */
export function bindField(section: Binding, key: string): Binding | undefined {
  const { type, path, set } = section;
  if (type.is === "variants" && key === type.tag) return bindTag({ ...section, type });
  const fieldType = currentGroup(section)?.fields[key];
  if (!fieldType) return undefined;
  const mapping = asMapping(section);

  function setField(value: Value) {
    const changed: Mapping = { ...mapping, [key]: value };
    const isEmpty = Object.values(changed).every((field) => field === undefined);
    // An empty section says nothing, unless it must be there, or being there is what turns it on.
    set(isEmpty && !type.required && !type.nullable ? undefined : changed);
  }
  return { path: joinPath(path, key), type: fieldType, value: mapping[key], set: setField };
}

/** Returns the binding for a dotted path below a section, or undefined if there is no such field now. */
export function bindPath(section: Binding, path: string): Binding | undefined {
  return path.split(".").reduce<Binding | undefined>((parent, key) => parent && bindField(parent, key), section);
}

/** Returns the binding that chooses a section's variant. Choosing another keeps the settings that both have. */
function bindTag(section: Binding<FieldTypeOf<"variants">>): Binding {
  const { type, path, value, set } = section;
  const { tag, byTag, nullable } = type;
  const group = currentGroup(section);

  function setVariant(name: Value) {
    const next = typeof name === "string" ? byTag[name] : undefined;
    if (!next) return set(undefined);
    const isShared = (key: string) => key in next.fields && next.fields[key]!.is === group?.fields[key]?.is;
    const kept = Object.entries(asMapping(section)).filter(([key]) => key !== tag && isShared(key));
    set({ [tag]: name, ...Object.fromEntries(kept) });
  }
  const isOff = nullable && value == null;
  const description = isOff ? type.description : (group?.description ?? type.description);
  return {
    path: joinPath(path, tag),
    type: { is: "choice", options: Object.keys(byTag), description, nullable, required: !nullable },
    value: isOff ? undefined : chosenVariant(section),
    set: setVariant,
  };
}

/** Returns the value with which a new item of a list or a map starts. */
export function blankValue(type: FieldType): Value {
  if (type.is === "either") return blankValue(type.simple);
  if (type.is === "choice") return type.options[0];
  if (type.is === "list") return [blankValue(type.item)];
  return type.is === "text" || type.is === "boolean" ? "" : {};
}

/** Returns a JSON value, such as a default, as the form holds it: with every number and boolean as text. */
export function fromJson(json: unknown): Value {
  if (json == null) return undefined;
  if (Array.isArray(json)) return json.map(fromJson);
  if (isMapping(json)) return Object.fromEntries(Object.entries(json).map(([key, field]) => [key, fromJson(field)]));
  return typeof json === "string" ? json : JSON.stringify(json);
}
