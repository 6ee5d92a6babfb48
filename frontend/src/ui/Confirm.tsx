/** Buttons that ask before they act. */

import { useMutation } from "@tanstack/react-query";
import { useId, useRef, type ReactNode } from "react";
import { useNavigate } from "react-router";
import { dropUnusedQueries, refresh } from "../api/cache";
import { withUpdatesPaused } from "../api/events";
import { ErrorNotice } from "./States";

interface ConfirmButtonProps {
  /** The label of the button that opens the dialog. */
  label: ReactNode;
  question: string;
  /** The label of the button that carries the action out. */
  confirmLabel: string;
  danger?: boolean;
  /** False while the fields do not allow the action yet. */
  canConfirm?: boolean;
  action: () => Promise<unknown>;
  /** Inputs that the action reads. */
  fields?: ReactNode;
  onOpen?: () => void;
  /** Called however the dialog closes: by a button, by Escape, or after the action. */
  onClose?: () => void;
  children: ReactNode;
}

/** A button that opens a dialog, and runs `action` once that is confirmed. A failure shows in the dialog. */
export function ConfirmButton({
  label,
  question,
  confirmLabel,
  danger,
  canConfirm = true,
  action,
  fields,
  onOpen,
  onClose,
  children,
}: ConfirmButtonProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  // The action's event can come before its answer. The page would then read what is gone, or offer the next action.
  const mutation = useMutation({ mutationFn: () => withUpdatesPaused(action) });
  const close = () => dialog.current?.close();
  function open() {
    dialog.current?.showModal();
    onOpen?.();
  }
  function reset() {
    mutation.reset();
    onClose?.();
  }
  return (
    <>
      <button onClick={open}>{label}</button>
      <dialog ref={dialog} aria-labelledby={id} onClose={reset}>
        <div className="stack">
          <h2 id={id}>{question}</h2>
          <p className="muted">{children}</p>
          {fields}
          <ErrorNotice error={mutation.error} />
          <div className="row end">
            <button onClick={close}>Go back</button>
            <button
              className={danger ? "danger" : "primary"}
              disabled={mutation.isPending || !canConfirm}
              onClick={() => mutation.mutate(undefined, { onSuccess: close })}
            >
              {confirmLabel}
            </button>
          </div>
        </div>
      </dialog>
    </>
  );
}

interface DeleteButtonProps {
  /** What is deleted, as the question names it. */
  what: string;
  request: () => Promise<unknown>;
  /** Where to go, if this page is about what has been deleted. */
  leaveFor?: string;
  children: ReactNode;
}

/** A button that deletes something after asking. If the service refuses, the dialog stays open with its reason. */
export function DeleteButton({ what, request, leaveFor, children }: DeleteButtonProps) {
  const navigate = useNavigate();
  async function remove() {
    await request();
    dropUnusedQueries(); // Cached lists still name what was deleted.
    if (leaveFor) {
      await navigate(leaveFor, { flushSync: true }); // `flushSync` unmounts this page before the next line.
      dropUnusedQueries(); // This page's answers are unused now, and Back would show them.
    }
    await Promise.all((["corpora", "jobs", "memories", "models"] as const).map((topic) => refresh(topic)));
  }
  return (
    <ConfirmButton label="Delete" question={`Delete ${what}?`} confirmLabel="Delete for good" danger action={remove}>
      {children}
    </ConfirmButton>
  );
}
