/** A form made from a JSON Schema. It changes only what is edited or is required, and shows unlisted fields too. */
import type { ReactNode } from "react";
import type { Problem } from "../api/types";
import { labelOf } from "../format";
import { fieldsOf, getIn, listOf, textOf, unlessEmpty, withField, type Fields } from "../json";
import { isTypo } from "../typos";
import { Button, IconButton } from "../ui/Button";
import { Disclosure } from "../ui/text";
import {
  Choice,
  CommittedInput,
  JsonInput,
  LooseInput,
  NameInput,
  Switch,
  TextInput,
  type ControlProps,
} from "./controls";
import { Field } from "./Field";
import { useNames } from "./references";
import { fits, shapeOf, withSwitchesOff, type Shape } from "./schema";

/** A schema may contain itself. Deeper values are edited as JSON. */
const MOST_LEVELS = 4;

interface Props {
  schema: unknown;
  value: unknown;
  /** `key` is the field that changed. */
  onChange: (value: Fields, key: string) => void;
  /** With pointers from this value. */
  problems?: readonly Problem[];
  /** The fields to show, in this order. By default all, unlisted ones included. */
  only?: readonly string[];
  /** Controls to use in place of the generated ones. */
  controls?: Record<string, (props: ControlProps) => ReactNode>;
  root?: unknown;
  level?: number;
}

/** Those at or under `pointer`, with their pointers from there. */
export function problemsAt(problems: readonly Problem[], pointer: string): Problem[] {
  const within = problems.filter((problem) => `${problem.pointer}/`.startsWith(`${pointer}/`));
  return within.map((problem) => ({ ...problem, pointer: problem.pointer?.slice(pointer.length) }));
}

export function SchemaForm({
  schema,
  value,
  onChange,
  problems = [],
  only,
  controls,
  root = schema,
  level = 0,
}: Props) {
  const [{ properties, required }, fields] = [shapeOf(schema, root), fieldsOf(value)];
  const keys = only ?? [...new Set([...Object.keys(properties), ...Object.keys(fields)])];
  return keys.map((key) => {
    const [shape, current] = [shapeOf(getIn(properties, [key]), root), getIn(fields, [key])];
    const custom = controls && Object.hasOwn(controls, key) ? controls[key] : undefined;
    const change = (next: unknown) => onChange(withSwitchesOff(schema, withField(fields, key, next), root), key);
    return (
      <Field
        key={key}
        label={shape.title || labelOf(key)}
        help={shape.description}
        isRequired={required.includes(key)}
        isInline={!custom && shape.type === "boolean" && fits(shape, current)}
        problems={problemsAt(problems, `/${key}`)}
      >
        {(id) =>
          custom?.({ id, value: current, onChange: change }) ?? (
            <Control id={id} shape={shape} value={current} onChange={change} root={root} level={level} />
          )
        }
      </Field>
    );
  });
}

interface ShapedProps extends ControlProps {
  shape: Shape;
  root: unknown;
  level: number;
}

function Control({ shape, root, level, ...given }: ShapedProps) {
  const props = { ...given, placeholder: textOf(shape.default) };
  const { id, value, onChange } = props;
  const nameOf = (choice: unknown) => shape.choiceTitles.get(choice) || textOf(choice);
  if (!fits(shape, value) || level > MOST_LEVELS) return <LooseInput {...props} />;
  if (isTypo(value) && (shape.type === "object" || shape.type === "choice")) return <JsonInput {...given} />;
  switch (shape.type) {
    case "choice":
      return (
        <Choice
          {...props}
          choices={shape.choices}
          placeholder={props.placeholder && `${nameOf(shape.default)} (default)`}
          nameOf={nameOf}
        />
      );
    case "boolean":
      return <Switch {...props} value={(value ?? shape.default) === true} />;
    case "string":
      if (shape.isName) return <CommittedInput {...props} value={textOf(value)} />;
      if (shape.names) return <Reference {...props} sort={shape.names} />;
      return <TextInput {...props} value={textOf(value)} rows={shape.isLong ? 2 : 1} />;
    case "array":
      return <List {...given} shape={shape} root={root} level={level} />;
    case "object": {
      const fields = (
        <div role="group" aria-labelledby={id && `${id}-label`} className={id ? "nested stack" : "stack"}>
          <SchemaForm
            schema={shape}
            value={value}
            onChange={(next) => onChange(unlessEmpty(next))}
            root={root}
            level={level + 1}
          />
        </div>
      );
      // Drawn in full, a schema that contains itself in ten fields would make 100,000 controls.
      const isFolded = level > 0 && id !== undefined;
      return isFolded ? (
        <Disclosure summary="Its fields" isOpen={value !== undefined}>
          {fields}
        </Disclosure>
      ) : (
        fields
      );
    }
    case "json":
      return <JsonInput {...given} />;
    default:
      return <LooseInput {...props} />;
  }
}

function Reference({ sort, value, ...props }: ControlProps & { sort: string }) {
  return <NameInput {...props} value={textOf(value)} options={useNames(sort)} />;
}

function List({ id, shape, value, onChange, root, level }: ShapedProps) {
  const [items, item] = [listOf(value), shapeOf(shape.items, root)];
  const blanks: Partial<Record<Shape["type"], unknown>> = {
    object: withSwitchesOff(item, {}, root),
    json: {},
    array: [],
    boolean: false,
    choice: item.choices[0],
  };
  const blank = blanks[item.type] ?? "";
  return (
    <div role="group" aria-labelledby={id && `${id}-label`} className="items">
      {items.map((current, index) => (
        <div key={index} className="item" data-boxed={item.type === "object"}>
          <Control
            label={`Item ${index + 1}`}
            shape={item}
            value={current === "" ? undefined : current}
            onChange={(next) => onChange(items.with(index, next ?? blank))}
            root={root}
            level={level + 1}
          />
          <IconButton
            icon="x"
            label={`Remove item ${index + 1}`}
            onClick={() => onChange(unlessEmpty(items.toSpliced(index, 1)))}
          />
        </div>
      ))}
      <Button icon="plus" isRepeatable onClick={() => onChange([...items, blank])}>
        Add
      </Button>
    </div>
  );
}
