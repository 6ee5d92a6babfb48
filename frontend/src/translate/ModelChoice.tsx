import { useQuery } from "@tanstack/react-query";
import { glossariesQuery, languagesQuery, modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import { languagesOf, references } from "../models/facts";
import { Field, Options } from "../ui/Controls";

interface ChoiceProps {
  value: string;
  onChange: (value: string) => void;
}

/** Undefined until they are known. A key that may only translate sees one model for each language pair. */
export function useModels() {
  const mayRead = useAllows("read");
  const models = useQuery({ ...modelsQuery, enabled: mayRead }).data;
  const pairs = useQuery({ ...languagesQuery, enabled: !mayRead }).data;
  if (mayRead)
    return models && references(models.toSorted((one, other) => Number(other.default) - Number(one.default)));
  return pairs?.map(({ model, source, target }) => ({ value: model, label: `${model} (${source} → ${target})` }));
}

/** `none` is what choosing none is called, if that is allowed. */
export function ModelChoice({ label, ...choice }: ChoiceProps & { label: string; none?: string }) {
  const options = useModels() ?? [];
  return <Field label={label}>{(control) => <Options {...control} {...choice} options={options} />}</Field>;
}

export function GlossaryChoice(choice: ChoiceProps) {
  const glossaries = useQuery(glossariesQuery).data ?? [];
  const newest = glossaries.filter((own, n) => glossaries.findIndex(({ name }) => name === own.name) === n);
  const options = newest.map((own) => ({ value: own.name, label: `${own.name} (${languagesOf(own)})` }));
  return (
    <Field label="Glossary">{(control) => <Options {...control} {...choice} options={options} none="None" />}</Field>
  );
}
