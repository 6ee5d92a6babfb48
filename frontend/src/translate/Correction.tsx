/** Correcting a translation into the memory that it was made with. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { queryClient, refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { usableMemoriesQuery } from "../api/queries";
import type { Translation } from "../api/types";
import { Field } from "../ui/Controls";
import { formShortcuts, useInlineForm } from "../ui/inlineForm";
import { ErrorNotice, Notice } from "../ui/States";

/** Returns whether the key may write to this memory, or undefined until that is known. */
export function useMayWrite(memory?: string | null): boolean | undefined {
  return useQuery(usableMemoriesQuery).data?.some(({ name, may_write }) => name === memory && may_write);
}

interface CorrectionProps {
  memory: string;
  /** Whether the key may write to the memory. If not, its correction becomes a suggestion. */
  mayWrite: boolean;
  source: string;
  context: string;
  translation: Pick<Translation, "text" | "origin">;
  /** What to show before the button, on its line. */
  children: ReactNode;
}

/** The button that opens the form for a correction, and that form. */
export function Correction({ children, ...props }: CorrectionProps) {
  const { isOpen, close, opener } = useInlineForm();
  const [hasSuggested, setHasSuggested] = useState(false);
  function finish() {
    setHasSuggested(!props.mayWrite);
    close();
  }
  return (
    <>
      <div className="row provenance">
        {children}
        <button className="link" {...opener}>
          {props.mayWrite ? "Correct" : "Suggest a correction"}
        </button>
      </div>
      {isOpen && <CorrectionForm {...props} onSaved={finish} onCancel={close} />}
      {hasSuggested && !isOpen && <Notice tone="good">Your suggestion counts once someone has accepted it.</Notice>}
    </>
  );
}

function CorrectionForm(props: Omit<CorrectionProps, "children"> & { onSaved: () => void; onCancel: () => void }) {
  const { memory, mayWrite, source, context, onSaved, onCancel } = props;
  const [proposed] = useState(props.translation); // as it was when the form opened, whatever comes later
  const [target, setTarget] = useState(proposed.text);
  const mutation = useMutation({
    async mutationFn() {
      const params = { path: { name: memory } };
      const entry = { source, target, context };
      if (!mayWrite)
        return void (await unwrap(api.POST("/api/v1/memories/{name}/suggestions", { params, body: entry })));
      const entries = [{ ...entry, proposed: proposed.text, origin: proposed.origin }];
      await unwrap(api.POST("/api/v1/memories/{name}/entries", { params, body: { entries } }));
      await Promise.all([queryClient.invalidateQueries({ queryKey: ["translation"] }), refresh("memories")]);
    },
    onSuccess: onSaved,
  });
  const destination = `\`${memory}\`${context ? ", with the context above" : ""}`;
  const hint = mayWrite
    ? `It goes into ${destination}, and counts at once.`
    : `It is suggested for ${destination}. Whoever may read that memory will see it, with its source.`;
  return (
    <form
      className="stack correction"
      aria-live="off"
      onKeyDown={formShortcuts(onCancel)}
      onSubmit={(event) => {
        event.preventDefault();
        if (!mutation.isPending) mutation.mutate();
      }}
    >
      <Field label="Your translation" hint={hint}>
        {(control) => (
          <textarea
            {...control}
            required
            autoFocus
            dir="auto"
            rows={Math.min(target.split("\n").length + 1, 16)}
            value={target}
            onChange={(event) => setTarget(event.target.value)}
          />
        )}
      </Field>
      <ErrorNotice error={mutation.error} />
      <div className="row">
        <button className="primary" disabled={mutation.isPending}>
          {mayWrite ? "Save to memory" : "Suggest"}
        </button>
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
      </div>
    </form>
  );
}
