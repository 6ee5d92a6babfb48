/** Choosing the memories that a key gets when its requests name none. */

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { usableMemoriesQuery } from "../api/queries";
import type { Key } from "../api/types";
import { memoryOptions } from "../memories/memory";
import { ConfirmButton } from "../ui/Confirm";
import { DropdownList } from "../ui/DropdownList";

/** The dropdowns for a key's default memories. They are left out while the project has no memory. */
export function DefaultMemories(choice: { value: string[]; onChange: (memories: string[]) => void }) {
  const options = memoryOptions(useQuery(usableMemoriesQuery).data);
  if (!options.length && !choice.value.length) return null;
  return (
    <DropdownList
      {...choice}
      label="Default memory"
      hint="One for each language pair. It comes before the pair's own default."
      options={options}
    />
  );
}

/** A button that opens the dialog for a key's default memories, if the project has any memory. */
export function EditDefaultMemories({ apiKey: key }: { apiKey: Key }) {
  const [draft, setDraft] = useState<string[] | null>(null); // null while the dialog is closed
  if (!useQuery(usableMemoriesQuery).data?.length) return null;
  async function save() {
    const body = { memories: draft ?? key.memories };
    await unwrap(api.PATCH("/api/v1/keys/{id}", { params: { path: { id: key.id } }, body }));
    await Promise.all([refresh("keys"), refresh("memories")]);
  }
  return (
    <ConfirmButton
      label="Memories"
      question={`Default memories of “${key.name}”`}
      confirmLabel="Save"
      action={save}
      fields={draft && <DefaultMemories value={draft} onChange={setDraft} />}
      onOpen={() => setDraft(key.memories)}
      onClose={() => setDraft(null)}
    >
      The key translates with these whenever a request names no memory, as those of DeepL&rsquo;s and
      LibreTranslate&rsquo;s clients never do.
    </ConfirmButton>
  );
}
