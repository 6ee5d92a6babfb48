import { useQuery } from "@tanstack/react-query";
import { modelsQuery } from "../api/queries";
import { useAllows } from "../api/session";
import { references } from "../models/facts";
import { Field, Options } from "../ui/Controls";

interface ModelChoiceProps {
  label: string;
  /** What choosing none is called, if that is allowed. */
  none?: string;
  value: string;
  onChange: (model: string) => void;
}

/** A key that may only translate cannot list the models, so its holder types a name. */
export function ModelChoice({ label, none, value, onChange }: ModelChoiceProps) {
  const mayRead = useAllows("read");
  const models = useQuery({ ...modelsQuery, enabled: mayRead }).data ?? [];
  return (
    <Field label={label}>
      {(control) =>
        mayRead ? (
          <Options {...control} options={references(models)} {...{ none, value, onChange }} />
        ) : (
          <input
            {...control}
            placeholder={none ?? "Its name"}
            defaultValue={value}
            onBlur={(event) => onChange(event.target.value.trim())}
          />
        )
      }
    </Field>
  );
}
