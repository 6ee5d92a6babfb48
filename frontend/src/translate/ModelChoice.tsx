/** Choosing the model, the languages and the glossary of a translation. */

import { useQuery } from "@tanstack/react-query";
import { languagesQuery, usableGlossariesQuery } from "../api/queries";
import { useAllows } from "../api/session";
import { describeGlossaryLanguages } from "../glossaries/glossary";
import { findBorrowed, findSignature, pairName, referenceOptions, translates } from "../models/model";
import { useUsableModels } from "../models/usableModels";
import { Dropdown, Field, type LabelledOption } from "../ui/Controls";
import { useUrlChoice } from "../ui/urlState";

interface ChoiceProps {
  value: string;
  onChange: (value: string) => void;
}

/** Returns all models if the key may read them, and otherwise only the served language pairs with their models. */
function useVisibleModels() {
  const mayRead = useAllows("read");
  const models = useUsableModels(mayRead).data;
  const pairs = useQuery({ ...languagesQuery, enabled: !mayRead }).data;
  return mayRead ? { models } : { pairs };
}

/** Returns the models that translate, as options with the defaults first, or undefined until they are fetched. */
export function useModelOptions(): LabelledOption[] | undefined {
  const { models, pairs } = useVisibleModels();
  if (pairs) {
    const names = [...new Set(pairs.map(({ model }) => model))];
    return names.map((name) => {
      const pairNames = pairs.filter(({ model }) => model === name).map(pairName);
      return { value: name, label: `${name} (${pairNames.join(", ")})` };
    });
  }
  if (!models) return undefined;
  const defaultsFirst = [
    ...models.own.filter((model) => model.default),
    ...models.own.filter((model) => !model.default),
  ];
  const options = referenceOptions({ ...models, own: defaultsFirst }, translates);
  const isBorrowedDefault = ({ value }: LabelledOption) => findBorrowed(value, models)?.default;
  return [...options.filter(isBorrowedDefault), ...options.filter((option) => !isBorrowedDefault(option))];
}

/**
 * Returns what a request to this model needs beside its texts: its further source fields and its languages. For a model
 * of several language pairs, `languageField` is the dropdown that chooses one.
 */
export function useModelSignature(model: string) {
  const { models, pairs } = useVisibleModels();
  const version = findSignature(model, models);
  const directions = version?.directions ?? pairs?.filter((pair) => pair.model === model) ?? [];
  const [chosen, choose] = useUrlChoice("pair", directions.map(pairName));
  const direction = directions.find((pair) => pairName(pair) === chosen);
  const isMultilingual = directions.length > 1;
  const options = directions.map(pairName).map((name) => ({ value: name, label: name }));
  return {
    isKnown: Boolean(models ?? pairs),
    fields: version?.fields ?? [],
    isMultilingual,
    languages: direction && { source: direction.source, target: direction.target },
    languageField: isMultilingual && (
      <Field label="Languages">
        {(control) => <Dropdown {...control} options={options} value={chosen} onChange={choose} />}
      </Field>
    ),
  };
}

/** A dropdown of the models that translate. `none` is the label for choosing none, if that is allowed. */
export function ModelChoice({ label, ...choice }: ChoiceProps & { label: string; none?: string }) {
  const options = useModelOptions() ?? [];
  return <Field label={label}>{(control) => <Dropdown {...control} {...choice} options={options} />}</Field>;
}

/** A dropdown of the glossaries that the key can translate with. */
export function GlossaryChoice(choice: ChoiceProps) {
  const glossaries = useQuery(usableGlossariesQuery).data ?? [];
  // One name may stand for a glossary in each of several language pairs. The service chooses by the model's.
  const options = [...new Set(glossaries.map(({ name }) => name))].map((name) => {
    const pairs = glossaries
      .filter((glossary) => glossary.name === name)
      .map((glossary) => describeGlossaryLanguages(glossary));
    return { value: name, label: `${name} (${pairs.join(", ")})` };
  });
  return (
    <Field label="Glossary">{(control) => <Dropdown {...control} {...choice} options={options} none="None" />}</Field>
  );
}
