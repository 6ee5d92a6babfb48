import { Dropdown, Field, type LabelledOption } from "./Controls";

interface DropdownListProps {
  /** The label of the first dropdown. Those of the others add their numbers. */
  label: string;
  hint?: string;
  /** What it is called to choose nothing at all. */
  none?: string;
  options: LabelledOption[];
  value: string[];
  onChange: (chosen: string[]) => void;
}

/** The fields that choose several options in order: a dropdown for each chosen one, and one to add another. */
export function DropdownList({ label, hint, none = "None", options, value: chosen, onChange }: DropdownListProps) {
  const hasRoom = chosen.length === 0 || options.some((option) => !chosen.includes(option.value));
  return (hasRoom ? [...chosen, ""] : chosen).map((value, position) => (
    <Field key={position} label={position ? `${label} ${position + 1}` : label} hint={position ? undefined : hint}>
      {(control) => (
        <Dropdown
          {...control}
          none={chosen.length ? "None" : none}
          options={options.filter((option) => option.value === value || !chosen.includes(option.value))}
          value={value}
          onChange={(next) => onChange(next ? chosen.toSpliced(position, 1, next) : chosen.toSpliced(position, 1))}
        />
      )}
    </Field>
  ));
}
