import { useQuery } from "@tanstack/react-query";
import { languagesQuery, modelsQuery, usableGlossariesQuery } from "../api/queries";
import { useAllows } from "../api/session";
import { languagesOf, pairName, references, translates, versionOf } from "../models/facts";
import { Field, Options } from "../ui/Controls";
import { useChoice } from "../ui/view";

interface ChoiceProps {
  value: string;
  onChange: (value: string) => void;
}

/** A key that may only translate sees one model for each language pair. */
function useKnown() {
  const mayRead = useAllows("read");
  const models = useQuery({ ...modelsQuery, enabled: mayRead }).data;
  const pairs = useQuery({ ...languagesQuery, enabled: !mayRead }).data;
  return mayRead ? { models } : { pairs };
}

/** Those that translate. Undefined until they are known. */
export function useModels() {
  const { models, pairs } = useKnown();
  const defaultsFirst = models?.toSorted((one, other) => Number(other.default) - Number(one.default));
  if (!pairs) return defaultsFirst && references(defaultsFirst, translates);
  return [...new Set(pairs.map(({ model }) => model))].map((name) => ({
    value: name,
    label: `${name} (${pairs.flatMap((own) => (own.model === name ? pairName(own) : [])).join(", ")})`,
  }));
}

/** What a request to a model needs beside its texts, and the control that chooses among several language pairs. */
export function useScope(model: string) {
  const { models, pairs } = useKnown();
  const version = models && versionOf(model, models);
  const directions = version?.directions ?? pairs?.filter((own) => own.model === model) ?? [];
  const [chosen, choose] = useChoice("pair", directions.map(pairName));
  const direction = directions.find((own) => pairName(own) === chosen);
  const several = directions.length > 1;
  const options = directions.map(pairName).map((name) => ({ value: name, label: name }));
  return {
    known: Boolean(models ?? pairs),
    fields: version?.fields ?? [],
    several,
    languages: direction && { source: direction.source, target: direction.target },
    choice: several && (
      <Field label="Languages">
        {(control) => <Options {...control} options={options} value={chosen} onChange={choose} />}
      </Field>
    ),
  };
}

/** `none` is what choosing none is called, if that is allowed. */
export function ModelChoice({ label, ...choice }: ChoiceProps & { label: string; none?: string }) {
  const options = useModels() ?? [];
  return <Field label={label}>{(control) => <Options {...control} {...choice} options={options} />}</Field>;
}

export function GlossaryChoice(choice: ChoiceProps) {
  const glossaries = useQuery(usableGlossariesQuery).data ?? [];
  // One name may stand for a glossary in each of several language pairs. The service chooses by the model's.
  const options = [...new Set(glossaries.map(({ name }) => name))].map((name) => {
    const pairs = glossaries.filter((glossary) => glossary.name === name).map((glossary) => languagesOf(glossary));
    return { value: name, label: `${name} (${pairs.join(", ")})` };
  });
  return (
    <Field label="Glossary">{(control) => <Options {...control} {...choice} options={options} none="None" />}</Field>
  );
}
