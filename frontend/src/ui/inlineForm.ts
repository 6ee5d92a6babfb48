/** The keyboard's way into and out of a form that a button opens in place. */

import { useRef, useState, type KeyboardEvent } from "react";

/** Returns whether the form is open, the attributes of its button, and a function that closes it and focuses that. */
export function useInlineForm(onToggle?: (isOpen: boolean) => void) {
  const [isOpen, setIsOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  function setOpen(open: boolean) {
    setIsOpen(open);
    onToggle?.(open);
  }
  function close() {
    setOpen(false);
    button.current?.focus();
  }
  return { isOpen, close, opener: { ref: button, "aria-expanded": isOpen, onClick: () => setOpen(!isOpen) } };
}

/** Returns a form's key handler. Ctrl+Enter or Cmd+Enter submits it, and Escape calls `close`. */
export function formShortcuts(close: () => void) {
  return (event: KeyboardEvent<HTMLFormElement>) => {
    if (event.nativeEvent.isComposing) return; // these keys belong to the input method
    if (event.key === "Escape") close();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      event.currentTarget.requestSubmit();
    }
  };
}
