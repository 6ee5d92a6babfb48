/** The fields that hold other fields. */

import { Plus, X } from "lucide-react";
import { use, useState, type ReactNode } from "react";
import { Field, Notes, Toggle } from "../ui/Controls";
import { title } from "../ui/format";
import { asValue, blank, expanded, focus, groupOf, within, type Binding, type Of } from "./binding";
import { isMapping, type Value } from "./document";
import { controlId, FormContext, useMistakes } from "./form";
import { Scalar } from "./Scalar";
import type { Shape } from "./shapes";

interface Props<Own extends Shape = Shape> {
  binding: Binding<Own>;
  label: string;
  action?: ReactNode;
}

export function AnyField({ binding, ...rest }: Props) {
  const { shape } = binding;
  switch (shape.is) {
    case "either":
      return <Either binding={{ ...binding, shape }} {...rest} />;
    case "list":
      return <List binding={{ ...binding, shape }} {...rest} />;
    case "map":
      return <Named binding={{ ...binding, shape }} {...rest} />;
    case "group":
    case "variants":
      return <Section binding={binding} {...rest} />;
    default:
      return <Scalar binding={{ ...binding, shape }} {...rest} />;
  }
}

/** Those of a group that the form does not show elsewhere, the single values first. */
function useMembers(binding: Binding): [string, Binding][] {
  const { elsewhere } = use(FormContext);
  const off = binding.shape.nullable && binding.value == null;
  const keys = new Set([
    ...(binding.shape.is === "variants" ? ["kind"] : []),
    ...Object.keys((!off && groupOf(binding)?.fields) || {}),
  ]);
  const nests = ([, { shape }]: [string, Binding]) => Number(["group", "variants", "list", "map"].includes(shape.is));
  return [...keys]
    .map((key): [string, Binding] => [key, focus(binding, key)!])
    .filter(([, member]) => !elsewhere.includes(member.path))
    .sort((one, other) => nests(one) - nests(other));
}

export function Members({ binding }: { binding: Binding }) {
  return (
    <div className="fields">
      {useMembers(binding).map(([key, member]) => (
        <AnyField key={key} binding={member} label={title(key)} />
      ))}
    </div>
  );
}

/** It opens by itself when a mistake lies within, and stays open once that is mended. */
export function Fold({
  summary,
  faulty,
  startsOpen,
  children,
}: {
  summary: ReactNode;
  faulty: boolean;
  startsOpen?: boolean;
  children: ReactNode;
}) {
  const [open, setOpen] = useState(startsOpen ?? false);
  const [wasFaulty, setWasFaulty] = useState(false);
  if (faulty !== wasFaulty) {
    setWasFaulty(faulty);
    if (faulty) setOpen(true);
  }
  return (
    <details
      className="fold"
      open={open}
      onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}
    >
      <summary>{summary}</summary>
      {open && <div className="stack">{children}</div>}
    </details>
  );
}

function Section({ binding, label, action }: Props) {
  const { path, shape, value, set } = binding;
  const { mistakes, elsewhere } = use(FormContext);
  const [members, errors] = [useMembers(binding), useMistakes(path)];
  const optional = shape.nullable && shape.is === "group";
  if (!members.length && !optional) return null;
  const faulty = mistakes.some(({ field }) => `${field}.`.startsWith(`${path}.`) && !elsewhere.includes(field));
  const summary = (
    <>
      {label}
      {shape.nullable && value != null && <span className="badge info">On</span>}
      <span className="hint">{shape.description?.replaceAll("`", "")}</span>
    </>
  );
  return (
    <Fold summary={summary} faulty={faulty} startsOpen={action !== undefined}>
      {optional && (
        <Toggle checked={value != null} onChange={(on) => set(on ? {} : undefined)}>
          Turned on
        </Toggle>
      )}
      {shape.is === "group" && <Notes errors={errors} />}
      <Members binding={binding} />
      {action && <div className="row end">{action}</div>}
    </Fold>
  );
}

/** A plain value, or the list or group that may stand in its place. */
function Either({ binding, label, action }: Props<Of<"either">>) {
  const { shape, value, set } = binding;
  const isComplex = typeof value === "object" && value !== null;
  const complexName =
    shape.complex.is === "group" ? shape.complex.title.replace(/\B[A-Z]/g, " $&").toLowerCase() : "several";

  function turn() {
    if (shape.complex.is !== "list") return set(isComplex ? "" : {});
    const first = Array.isArray(value) ? value[0] : undefined;
    set(isComplex ? ((isMapping(first) ? first.corpus : first) ?? "") : [value || blank(shape.complex.item)]);
  }
  const actions = (
    <span className="row nowrap">
      <button type="button" className="link" onClick={turn}>
        {isComplex ? (shape.complex.is === "list" ? "Use only the first" : "Use a name") : `Use ${complexName}`}
      </button>
      {action}
    </span>
  );
  const chosen = { ...(isComplex ? shape.complex : shape.simple), required: shape.required };
  return (
    <AnyField
      binding={{ ...binding, shape: { ...chosen, description: shape.description ?? chosen.description } }}
      label={label}
      action={actions}
    />
  );
}

function Collection({ binding, label, action, onAdd, children }: Props & { onAdd: () => void; children: ReactNode }) {
  return (
    <fieldset className="collection" id={controlId(binding.path)} tabIndex={-1}>
      <legend>{label}</legend>
      <Notes hint={binding.shape.description} errors={useMistakes(binding.path)} />
      {children}
      <div className="row apart">
        <button type="button" aria-label={`Add to ${label}`} onClick={onAdd}>
          <Plus />
          Add
        </button>
        {action}
      </div>
    </fieldset>
  );
}

const removal = (label: string, remove: () => void) => (
  <button type="button" className="icon" aria-label={`Remove ${label}`} onClick={remove}>
    <X />
  </button>
);

function List(props: Props<Of<"list">>) {
  const { path, shape, value, set } = props.binding;
  const fallback = (asValue(shape.default) ?? []) as Value[];
  const items = Array.isArray(value) ? value : fallback;
  const change = (changed: Value[]) =>
    set(!shape.required && JSON.stringify(changed) === JSON.stringify(fallback) ? undefined : changed);
  return (
    <Collection {...props} onAdd={() => change([...items, blank(shape.item)])}>
      <div className="fields">
        {items.map((item, n) => (
          <AnyField
            key={n}
            binding={{
              path: within(path, n),
              shape: shape.item,
              value: item,
              set: (own) => change(items.with(n, own ?? "")),
            }}
            label={`${props.label} ${n + 1}`}
            action={removal(`${props.label} ${n + 1}`, () => change(items.toSpliced(n, 1)))}
          />
        ))}
      </div>
    </Collection>
  );
}

/** Values under keys of the user's choice. */
function Named(props: Props<Of<"map">>) {
  const { path, shape, set } = props.binding;
  const entries = Object.entries(expanded(props.binding));
  const change = (changed: [string, Value][]) => set(Object.fromEntries(changed));
  const free = (key: string) => !entries.some(([own]) => own === key);
  return (
    <Collection {...props} onAdd={() => free("") && change([...entries, ["", blank(shape.item)]])}>
      {entries.map(([key, value], n) => (
        <Entry
          key={n}
          binding={{
            path: within(path, key),
            shape: shape.item,
            value,
            set: (own) => change(entries.with(n, [key, own ?? {}])),
          }}
          label={key}
          free={free}
          onRename={(name) => change(entries.with(n, [name, value]))}
          action={removal(key, () => change(entries.toSpliced(n, 1)))}
        />
      ))}
    </Collection>
  );
}

function Entry({
  binding,
  label,
  action,
  free,
  onRename,
}: Props & { free: (key: string) => boolean; onRename: (key: string) => void }) {
  const [clashing, setClashing] = useState<string | null>(null); // a mapping cannot hold it, but it may be on the way to one
  const [noun, sample] = binding.path.includes("tokenizer.fields") ? ["field", "tags"] : ["setting", "model.dropout"];
  const errors = [...useMistakes(binding.path), ...(clashing === null ? [] : [`Another row has this ${noun}.`])];
  function rename(key: string) {
    setClashing(free(key) || key === label ? null : key);
    if (free(key)) onRename(key);
  }
  return (
    <div className="stack entry">
      <Field id={controlId(binding.path)} label={title(noun)} hint={`Such as \`${sample}\`.`} {...{ errors, action }}>
        {(control) => (
          <input
            {...control}
            spellCheck={false}
            value={clashing ?? label}
            onChange={(event) => rename(event.target.value)}
            onBlur={() => setClashing(null)}
          />
        )}
      </Field>
      <Members binding={binding} />
    </div>
  );
}
