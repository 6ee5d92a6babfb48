import { Check, Copy, Search } from "lucide-react";
import { useId, useState, type ReactNode } from "react";
import { title } from "./format";
import { Prose } from "./Text";

interface ChoiceProps<T> {
  label: string;
  options: readonly T[];
  value: T;
  onChange: (value: T) => void;
  name?: (option: T) => string;
}

/** Radio buttons underneath, so the arrow keys work. */
export function Segments<T extends string>(props: ChoiceProps<T> & { look?: "segments" | "tabs" }) {
  const { label, options, value, onChange, name = title, look = "segments" } = props;
  const group = useId();
  return (
    <div className={look} role="radiogroup" aria-label={label}>
      {options.map((option) => (
        <label key={option}>
          <input type="radio" name={group} checked={option === value} onChange={() => onChange(option)} />
          {name(option)}
        </label>
      ))}
    </div>
  );
}

export function Select<T extends string>({ label, options, value, onChange, name = title }: ChoiceProps<T>) {
  const named = options.map((option) => ({ value: option, label: name(option) }));
  return <Options aria-label={label} options={named} value={value} onChange={(chosen) => onChange(chosen as T)} />;
}

export function Toggle(props: { checked: boolean; onChange: (checked: boolean) => void; children: ReactNode }) {
  return (
    <label className="toggle">
      <input type="checkbox" checked={props.checked} onChange={(event) => props.onChange(event.target.checked)} />
      {props.children}
    </label>
  );
}

export function SearchBox(props: { label: string; value: string; onChange: (text: string) => void }) {
  return (
    <span className="search">
      <Search />
      <input
        type="search"
        dir="auto"
        maxLength={200}
        aria-label={props.label}
        placeholder={props.label}
        value={props.value}
        onChange={(event) => props.onChange(event.target.value)}
      />
    </span>
  );
}

export interface ControlProps {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface FieldProps {
  label: string;
  hint?: string;
  errors?: string[];
  id?: string;
  action?: ReactNode;
  children: (control: ControlProps) => ReactNode;
}

/** A control with its label, its description and its mistakes. */
export function Field({ label, hint, errors = [], id, action, children }: FieldProps) {
  const own = useId();
  return (
    <div className="field">
      <div className="field-head">
        <label htmlFor={id ?? own}>{label}</label>
        {action}
      </div>
      {children({ id: id ?? own, "aria-describedby": `${own}-notes`, "aria-invalid": errors.length > 0 })}
      <div id={`${own}-notes`}>
        <Notes hint={hint} errors={errors} />
      </div>
    </div>
  );
}

export function Notes({ hint, errors }: { hint?: string; errors: string[] }) {
  return [...errors, hint].map(
    (text, n) =>
      text && (
        <p key={n} className={n < errors.length ? "mistake" : "hint"}>
          <Prose text={text} />
        </p>
      ),
  );
}

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [copied, setCopied] = useState<string | null>(null);
  async function copy() {
    await (isSecureContext ? navigator.clipboard.writeText(text) : Promise.resolve(copyWithoutTls(text)));
    setCopied(text);
    setTimeout(() => setCopied(null), 1500);
  }
  return (
    <button type="button" onClick={() => void copy()} aria-live="polite">
      {copied === text ? <Check /> : <Copy />}
      {copied === text ? "Copied" : label}
    </button>
  );
}

/** A page on plain HTTP, as on many a team's own network, has no `navigator.clipboard`. */
function copyWithoutTls(text: string) {
  function fill(event: ClipboardEvent) {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  }
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

interface OptionsProps extends Partial<ControlProps> {
  "aria-label"?: string;
  options: { value: string; label: string }[];
  /** What the empty value is called, if it can be chosen. */
  none?: string;
  value: string;
  onChange: (value: string) => void;
}

/** A value that is not among the options is shown too, and not silently replaced. */
export function Options({ options, none, value, onChange, ...control }: OptionsProps) {
  const known = [...(none === undefined ? [] : [{ value: "", label: none }]), ...options];
  const all = known.some((option) => option.value === value) ? known : [...known, { value, label: value }];
  return (
    <select {...control} value={value} onChange={(event) => onChange(event.target.value)}>
      {all.map((option) => (
        <option key={option.value} value={option.value}>
          {option.label}
        </option>
      ))}
    </select>
  );
}
