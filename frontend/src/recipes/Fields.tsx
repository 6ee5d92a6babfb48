/** The fields of the job form that hold other fields: sections, lists and maps. */

import { Plus, X } from "lucide-react";
import { use, useState, type ReactNode } from "react";
import { Collapsible, Field, FieldNotes, Toggle } from "../ui/Controls";
import { toTitle } from "../ui/format";
import {
  asMapping,
  bindField,
  blankValue,
  controlId,
  currentGroup,
  FormContext,
  fromJson,
  isWithin,
  joinPath,
  useErrorsAt,
  type Binding,
} from "./binding";
import type { FieldType, FieldTypeOf } from "./fieldTypes";
import { isMapping, type Value } from "./recipeYaml";
import { ScalarField } from "./ScalarField";

interface FieldProps<Type extends FieldType = FieldType> {
  binding: Binding<Type>;
  label: string;
  /** A button beside the label, such as the one that removes an item from its list. */
  action?: ReactNode;
}

/** The field for a binding of any type. */
export function AnyField({ binding, ...rest }: FieldProps) {
  const { type } = binding;
  switch (type.is) {
    case "either":
      return <EitherField binding={{ ...binding, type }} {...rest} />;
    case "list":
      return <ListField binding={{ ...binding, type }} {...rest} />;
    case "map":
      return <MapField binding={{ ...binding, type }} {...rest} />;
    case "group":
    case "variants":
      return <Section binding={binding} {...rest} />;
    default:
      return <ScalarField binding={{ ...binding, type }} {...rest} />;
  }
}

const NESTING_TYPES = ["group", "variants", "list", "map"];

/** Returns the keys and bindings of a section's fields that are not shown elsewhere, those of single values first. */
function useMembers(section: Binding): [string, Binding][] {
  const { shownElsewhere } = use(FormContext);
  const { type, value } = section;
  const isOff = type.nullable && value == null;
  const tags = type.is === "variants" ? [type.tag] : [];
  const fields = isOff ? [] : Object.keys(currentGroup(section)?.fields ?? {});
  const members = [...new Set([...tags, ...fields])]
    .map((key): [string, Binding] => [key, bindField(section, key)!])
    .filter(([, member]) => !shownElsewhere.includes(member.path));
  const nests = ([, member]: [string, Binding]) => NESTING_TYPES.includes(member.type.is);
  return [...members.filter((member) => !nests(member)), ...members.filter(nests)];
}

/** The fields within a section. */
export function Members({ binding }: { binding: Binding }) {
  return (
    <div className="fields">
      {useMembers(binding).map(([key, member]) => (
        <AnyField key={key} binding={member} label={toTitle(key)} />
      ))}
    </div>
  );
}

/** A group of fields that folds away. One that is optional has a checkbox that turns it on. */
function Section({ binding, label, action }: FieldProps) {
  const { path, type, value, set } = binding;
  const { errors: allErrors, shownElsewhere } = use(FormContext);
  const members = useMembers(binding);
  const errors = useErrorsAt(path);
  const isOptional = type.nullable && type.is === "group";
  if (!members.length && !isOptional) return null;
  const hasErrors = allErrors.some(({ field }) => isWithin(field, path) && !shownElsewhere.includes(field));
  const summary = (
    <>
      {label}
      {type.nullable && value != null && <span className="badge info">On</span>}
      <span className="hint">{type.description?.replaceAll("`", "")}</span>
    </>
  );
  return (
    <Collapsible summary={summary} hasErrors={hasErrors} startsOpen={action !== undefined}>
      {isOptional && (
        <Toggle checked={value != null} onChange={(on) => set(on ? {} : undefined)}>
          Turned on
        </Toggle>
      )}
      {type.is === "group" && <FieldNotes errors={errors} />}
      <Members binding={binding} />
      {action && <div className="row end">{action}</div>}
    </Collapsible>
  );
}

/** A plain value, with a button that puts a list or a group in its place, and back. */
function EitherField({ binding, label, action }: FieldProps<FieldTypeOf<"either">>) {
  const { type, value, set } = binding;
  const isComplex = typeof value === "object" && value !== null;
  const { simple, complex } = type;

  function switchForm() {
    if (complex.is !== "list") return set(isComplex ? "" : {});
    if (!isComplex) return set([value || blankValue(complex.item)]);
    const first = Array.isArray(value) ? value[0] : undefined;
    set((isMapping(first) ? first.corpus : first) ?? "");
  }
  const toSimple = complex.is === "list" ? "Use only the first" : "Use a name";
  const toComplex =
    complex.is === "group" ? `Use ${complex.title.replace(/\B[A-Z]/g, " $&").toLowerCase()}` : "Use several";
  const actions = (
    <span className="row nowrap">
      <button type="button" className="link" onClick={switchForm}>
        {isComplex ? toSimple : toComplex}
      </button>
      {action}
    </span>
  );
  const chosen = { ...(isComplex ? complex : simple), required: type.required };
  return (
    <AnyField
      binding={{ ...binding, type: { ...chosen, description: type.description ?? chosen.description } }}
      label={label}
      action={actions}
    />
  );
}

/** The frame around the items of a list or a map, with the button that adds one. */
function Collection({
  binding,
  label,
  action,
  onAdd,
  children,
}: FieldProps & { onAdd: () => void; children: ReactNode }) {
  return (
    <fieldset className="collection" id={controlId(binding.path)} tabIndex={-1}>
      <legend>{label}</legend>
      <FieldNotes hint={binding.type.description} errors={useErrorsAt(binding.path)} />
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

const removeButton = (label: string, remove: () => void) => (
  <button type="button" className="icon" aria-label={`Remove ${label}`} onClick={remove}>
    <X />
  </button>
);

function ListField(props: FieldProps<FieldTypeOf<"list">>) {
  const { path, type, value, set } = props.binding;
  const defaultItems = (fromJson(type.default) ?? []) as Value[];
  const items = Array.isArray(value) ? value : defaultItems;
  const change = (changed: Value[]) =>
    set(!type.required && JSON.stringify(changed) === JSON.stringify(defaultItems) ? undefined : changed);
  return (
    <Collection {...props} onAdd={() => change([...items, blankValue(type.item)])}>
      <div className="fields">
        {items.map((item, n) => (
          <AnyField
            key={n}
            binding={{
              path: joinPath(path, n),
              type: type.item,
              value: item,
              set: (changed) => change(items.with(n, changed ?? "")),
            }}
            label={`${props.label} ${n + 1}`}
            action={removeButton(`${props.label} ${n + 1}`, () => change(items.toSpliced(n, 1)))}
          />
        ))}
      </div>
    </Collection>
  );
}

/** A map of values under keys of the user's choice. */
function MapField(props: FieldProps<FieldTypeOf<"map">>) {
  const { path, type, set } = props.binding;
  const entries = Object.entries(asMapping(props.binding));
  const change = (changed: [string, Value][]) => set(Object.fromEntries(changed));
  const isFree = (key: string) => !entries.some(([taken]) => taken === key);
  return (
    <Collection {...props} onAdd={() => isFree("") && change([...entries, ["", blankValue(type.item)]])}>
      {entries.map(([key, value], n) => (
        <MapEntry
          key={n}
          binding={{
            path: joinPath(path, key),
            type: type.item,
            value,
            set: (changed) => change(entries.with(n, [key, changed ?? {}])),
          }}
          label={key}
          isFree={isFree}
          onRename={(name) => change(entries.with(n, [name, value]))}
          action={removeButton(key, () => change(entries.toSpliced(n, 1)))}
        />
      ))}
    </Collection>
  );
}

/** One entry of a map: an input for its key, and the fields of its value. */
function MapEntry({
  binding,
  label,
  action,
  isFree,
  onRename,
}: FieldProps & { isFree: (key: string) => boolean; onRename: (key: string) => void }) {
  // A key that another entry has. The recipe cannot hold it, but the user may be typing a longer one.
  const [clashingKey, setClashingKey] = useState<string | null>(null);
  const [noun, sample] = binding.path.includes("tokenizer.fields") ? ["field", "tags"] : ["setting", "model.dropout"];
  const errors = [...useErrorsAt(binding.path), ...(clashingKey === null ? [] : [`Another row has this ${noun}.`])];
  function rename(key: string) {
    setClashingKey(isFree(key) || key === label ? null : key);
    if (isFree(key)) onRename(key);
  }
  return (
    <div className="stack entry">
      <Field id={controlId(binding.path)} label={toTitle(noun)} hint={`Such as \`${sample}\`.`} {...{ errors, action }}>
        {(control) => (
          <input
            {...control}
            spellCheck={false}
            value={clashingKey ?? label}
            onChange={(event) => rename(event.target.value)}
            onBlur={() => setClashingKey(null)}
          />
        )}
      </Field>
      <Members binding={binding} />
    </div>
  );
}
