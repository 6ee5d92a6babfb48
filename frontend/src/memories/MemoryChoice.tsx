import { useQuery } from "@tanstack/react-query";
import { usableMemoriesQuery } from "../api/queries";
import { Dropdown, Field } from "../ui/Controls";
import { memoryOptions } from "./memory";

const NO_MEMORY = { value: "none", label: "None" };

/** A dropdown of the memories that the key can translate with. The empty value leaves the choice to the defaults. */
export function MemoryChoice(choice: { value: string; onChange: (value: string) => void }) {
  const memories = useQuery(usableMemoriesQuery).data ?? [];
  const hasDefaults = memories.some((memory) => memory.default || memory.key_default);
  const offersNone = hasDefaults || choice.value === NO_MEMORY.value;
  const options = [...(offersNone ? [NO_MEMORY] : []), ...memoryOptions(memories)];
  return (
    <Field label="Memory">
      {(control) => <Dropdown {...control} {...choice} options={options} none={offersNone ? "Default" : "None"} />}
    </Field>
  );
}
