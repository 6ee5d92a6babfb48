/** The recipes' JSON Schema, reduced to the few types of field that a form can show. */

/** The part of JSON Schema that the recipes use. */
export interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  const?: string;
  enum?: string[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  patternProperties?: Record<string, Schema>;
  "x-refers-to"?: ReferenceTarget;
}

/** The sort of thing whose name or id a text field holds. */
export type ReferenceTarget = "corpus" | "model" | "file" | "attack" | "glossary" | "memory";

/** The field whose value tells the variants of a section apart. */
type Tag = "kind" | "family";

/** A section with a fixed set of fields. */
export interface GroupType {
  is: "group";
  title: string;
  description?: string;
  fields: Record<string, FieldType>;
}

/**
 * What a field holds. A `map` has keys of the user's choice. An `either` is a plain value, or a list or a group in its
 * place. `variants` are several groups, of which the field `tag` chooses one.
 */
export type FieldType = { description?: string; default?: unknown; nullable?: boolean; required?: boolean } & (
  | { is: "text"; refersTo?: ReferenceTarget }
  | { is: "boolean" }
  | { is: "choice"; options: string[] }
  | { is: "list"; item: FieldType }
  | { is: "map"; item: FieldType }
  | { is: "either"; simple: FieldType; complex: FieldType }
  | { is: "variants"; tag: Tag; byTag: Record<string, GroupType> }
  | GroupType
);

/** The field types whose `is` has one of these values. */
export type FieldTypeOf<Is extends FieldType["is"]> = Extract<FieldType, { is: Is }>;

/** The name under which the recipe for images is among the variants. Its `kind` is `train`, like that for text. */
export const IMAGE_RECIPE = "images";

/** Returns the field type for a schema. `components` holds the schemas that a `$ref` can name. */
export function fieldTypeOf(schema: Schema, components: Record<string, Schema>): FieldType {
  const type = structureOf(schema, components);
  const description = (schema.description ?? type.description)?.replaceAll("\n", " ");
  return { ...type, description, default: schema.default };
}

/** Returns the field type for a schema, without the schema's own description and default. */
function structureOf(schema: Schema, components: Record<string, Schema>): FieldType {
  const typeOf = (inner: Schema) => fieldTypeOf(inner, components);
  if (schema.$ref) return typeOf(components[schema.$ref.split("/").at(-1)!]!);
  if (schema.anyOf) {
    const members = schema.anyOf.filter((member) => member.type !== "null");
    return { ...unionOf(members.map(typeOf)), nullable: members.length < schema.anyOf.length };
  }
  if (schema.enum ?? schema.const) return { is: "choice", options: schema.enum ?? [schema.const!] };
  if (schema.type === "boolean") return { is: "boolean" };
  if (schema.items) return { is: "list", item: { ...typeOf(schema.items), required: true } };
  const mapValue = Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
  if (typeof mapValue === "object") return { is: "map", item: { ...typeOf(mapValue), required: true } };
  if (schema.properties) {
    const fields: GroupType["fields"] = {};
    for (const [key, field] of Object.entries(schema.properties)) {
      fields[key] = { ...typeOf(field), required: schema.required?.includes(key) };
    }
    return { is: "group", title: schema.title ?? "", fields };
  }
  return { is: "text", refersTo: schema["x-refers-to"] };
}

/** Returns the one field type that can show a value of any of these. */
function unionOf(members: FieldType[]): FieldType {
  const [first, second] = members as [FieldType, FieldType | undefined];
  if (!second) return first;
  if (members.every((member) => member.is === "choice")) {
    return { is: "choice", options: members.flatMap((member) => member.options) };
  }
  if (members.every((member) => member.is === "group")) return variantsOf(members);
  if (second.is === "list" || second.is === "group") return { is: "either", simple: first, complex: second };
  return { is: "text" };
}

function variantsOf(groups: GroupType[]): FieldType {
  const tag = groups.some(({ fields }) => "kind" in fields) ? "kind" : "family";
  const byTag: Record<string, GroupType> = {};
  for (const group of groups) {
    const tagField = group.fields[tag];
    if (group.title === "ImageRecipe") byTag[IMAGE_RECIPE] = group;
    else if (tagField?.is === "choice") tagField.options.forEach((option) => (byTag[option] = group));
  }
  return { is: "variants", tag, byTag };
}
