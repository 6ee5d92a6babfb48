import { useMutation } from "@tanstack/react-query";
import { useId, useRef, type ReactNode } from "react";
import { Failure } from "./States";

interface ConfirmProps {
  /** Of the button that asks. */
  label: ReactNode;
  question: string;
  /** Of the button that acts. */
  verb: string;
  danger?: boolean;
  action: () => Promise<unknown>;
  /** Inputs that the action reads. */
  fields?: ReactNode;
  /** Called however the dialog closes: by a button, by Escape, or after the action. */
  onClose?: () => void;
  children: ReactNode;
}

export function Confirm({ label, question, verb, danger, action, fields, onClose, children }: ConfirmProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const acting = useMutation({ mutationFn: action });
  const close = () => dialog.current?.close();
  function forget() {
    acting.reset();
    onClose?.();
  }
  return (
    <>
      <button onClick={() => dialog.current?.showModal()}>{label}</button>
      <dialog ref={dialog} aria-labelledby={id} onClose={forget}>
        <div className="stack">
          <h2 id={id}>{question}</h2>
          <p className="muted">{children}</p>
          {fields}
          <Failure error={acting.error} />
          <div className="row end">
            <button onClick={close}>Go back</button>
            <button
              className={danger ? "danger" : "primary"}
              disabled={acting.isPending}
              onClick={() => acting.mutate(undefined, { onSuccess: close })}
            >
              {verb}
            </button>
          </div>
        </div>
      </dialog>
    </>
  );
}
