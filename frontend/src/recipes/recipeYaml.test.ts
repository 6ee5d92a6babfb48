import { expect, test } from "vitest";
import { bindPath, type Binding } from "./binding";
import { fieldTypeOf, type Schema } from "./fieldTypes";
import { parseRecipe, toYaml, updateYaml, type Mapping, type Value } from "./recipeYaml";

const text: Schema = { type: "string" };
const variant = (kind: string, properties: Record<string, Schema>) => ({
  properties: { kind: { const: kind }, ...properties },
});
const RECIPE_TYPE = fieldTypeOf(
  {
    properties: {
      name: text,
      training: {
        properties: {
          seed: text,
          optimizer: { anyOf: [variant("adam", { beta: text }), variant("sgd", { momentum: text })] },
        },
      },
      model: {
        anyOf: [
          { properties: { family: { const: "transformer" }, width: text, num_heads: text } },
          { properties: { family: { const: "recurrent" }, width: text, cell: text } },
        ],
      },
      gate: { anyOf: [{ properties: { better_on: text } }, { type: "null" }] },
    },
  },
  {},
);

function edit(yaml: string, path: string, value: Value): string {
  const set = (recipe: Value) => void (yaml = updateYaml(yaml, recipe as Mapping));
  const root: Binding = {
    path: "",
    type: { ...RECIPE_TYPE, required: true },
    value: parseRecipe(yaml) as Mapping,
    set,
  };
  bindPath(root, path)!.set(value);
  return yaml;
}

test("an edit keeps comments, layout and unknown keys", () => {
  const yaml = "# Why.\nname: a # ours\ntraining: {seed: 1}\nunknown: null\n";
  expect(edit(yaml, "training.seed", "2")).toBe(yaml.replace("1", "2"));
  expect(edit(yaml, "name", "b")).toBe(yaml.replace("a #", "b #"));
});

test.each(["no", "007", "null", "~", "", "a: b", "# c", " d ", "1e3", "[", "é\n"])(
  "the text %j stays that text",
  (name) => {
    expect(parseRecipe(edit("name: a\n", "name", name))).toEqual({ name });
    expect(parseRecipe(toYaml({ name }))).toEqual({ name });
  },
);

test("a kind given alone is spelt out when one of its settings is changed", () => {
  const changed = edit("training: {optimizer: sgd}\n", "training.optimizer.momentum", "0");
  expect(parseRecipe(changed)).toEqual({ training: { optimizer: { kind: "sgd", momentum: "0" } } });
  expect(parseRecipe(edit(changed, "training.optimizer.kind", "adam"))).toEqual({
    training: { optimizer: { kind: "adam" } },
  });
});

test("the first family is the default, and another keeps the settings that it has too", () => {
  const transformer = edit("model: {width: 8}\n", "model.num_heads", "2");
  expect(parseRecipe(transformer)).toEqual({ model: { width: "8", num_heads: "2" } });
  expect(parseRecipe(edit(transformer, "model.family", "recurrent"))).toEqual({
    model: { family: "recurrent", width: "8" },
  });
});

test("an emptied section goes, unless being there turns it on", () => {
  expect(edit("name: a\ntraining: {seed: 1}\n", "training.seed", undefined)).toBe("name: a\n");
  expect(parseRecipe(edit("gate: {better_on: x}\n", "gate.better_on", undefined))).toEqual({ gate: {} });
});

test("an edit of an anchored value leaves its aliases as they were", () => {
  const changed = edit("name: &n a\ngate: {better_on: *n}\n", "name", "b");
  expect(parseRecipe(changed)).toEqual({ name: "b", gate: { better_on: "a" } });
});

test.each(["a: [", "- a", "a: 1\na: 2", "a: *b"])("%j is an error", (yaml) => {
  expect(parseRecipe(yaml)).toBeInstanceOf(Error);
});
