/** The recipes' JSON Schema, reduced to the few shapes that a form can show. */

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
  "x-refers-to"?: Referent;
}

export type Referent = "corpus" | "model" | "file" | "attack" | "glossary";

export interface Group {
  is: "group";
  title: string;
  description?: string;
  fields: Record<string, Shape>;
}

export type Shape = { description?: string; default?: unknown; nullable?: boolean; required?: boolean } & (
  | { is: "text"; refersTo?: Referent }
  | { is: "boolean" }
  | { is: "choice"; options: string[] }
  | { is: "list"; item: Shape }
  | { is: "map"; item: Shape }
  | { is: "either"; simple: Shape; complex: Shape }
  | { is: "variants"; byKind: Record<string, Group> }
  | Group
);

export function shapeOf(schema: Schema, named: Record<string, Schema>): Shape {
  const inner = (part: Schema) => shapeOf(part, named);

  function bare(): Shape {
    if (schema.$ref) return inner(named[schema.$ref.split("/").at(-1)!]!);
    if (schema.anyOf) {
      const members = schema.anyOf.filter((member) => member.type !== "null");
      return { ...united(members.map(inner)), nullable: members.length < schema.anyOf.length };
    }
    if (schema.enum ?? schema.const) return { is: "choice", options: schema.enum ?? [schema.const!] };
    if (schema.type === "boolean") return { is: "boolean" };
    if (schema.items) return { is: "list", item: { ...inner(schema.items), required: true } };
    const entry = Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
    if (typeof entry === "object") return { is: "map", item: { ...inner(entry), required: true } };
    if (schema.properties) {
      const fields = Object.entries(schema.properties).map(
        ([key, field]) => [key, { ...inner(field), required: schema.required?.includes(key) }] as const,
      );
      return { is: "group", title: schema.title ?? "", fields: Object.fromEntries(fields) };
    }
    return { is: "text", refersTo: schema["x-refers-to"] };
  }

  const shape = bare();
  return {
    ...shape,
    description: (schema.description ?? shape.description)?.replaceAll("\n", " "),
    default: schema.default,
  };
}

function united(members: Shape[]): Shape {
  const [first, second] = members as [Shape, Shape | undefined];
  if (!second) return first;
  if (members.every((member) => member.is === "choice"))
    return { is: "choice", options: members.flatMap((own) => own.options) };
  if (members.every((member) => member.is === "group")) {
    function kinds({ title, fields }: Group) {
      const telling = fields.kind ?? fields.family;
      if (title === "ImageRecipe") return ["images"]; // its kind is another's too
      return telling?.is === "choice" ? telling.options : [];
    }
    return {
      is: "variants",
      byKind: Object.fromEntries(members.flatMap((own) => kinds(own).map((kind) => [kind, own]))),
    };
  }
  if (second.is === "list" || second.is === "group") return { is: "either", simple: first, complex: second };
  return { is: "text" };
}
