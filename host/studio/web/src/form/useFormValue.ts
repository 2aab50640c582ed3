/** What is typed into a form whose schema is being edited too. */
import { fieldsOf, getIn, isEqual, isFields, renameField, withField } from "../json";
import { isTypo } from "../typos";
import { useRemembered } from "../ui/remembered";
import { asJsonSchema, withSwitchesOff } from "./schema";

const typeOf = (schema: unknown, key: string) => getIn(asJsonSchema(schema), ["properties", key, "type"]);
const keysOf = (schema: unknown) => Object.keys(fieldsOf(asJsonSchema(schema).properties));

/** A value follows its field to a new name, and goes when its field does. */
function adapt(value: unknown, from: unknown, to: unknown): unknown {
  if (isTypo(value) || (value !== undefined && !isFields(value))) return value;
  const [old, next] = [keysOf(from), keysOf(to)];
  const kept = old.reduce((fields, key, index) => {
    if (next.includes(key)) return fields;
    const renamed = next[index];
    return renamed === undefined || old.includes(renamed) || !isEqual(typeOf(from, key), typeOf(to, renamed))
      ? withField(fields, key, undefined)
      : renameField(fields, key, renamed);
  }, fieldsOf(value));
  const filled = withSwitchesOff(asJsonSchema(to), kept);
  return isEqual(filled, value ?? {}) ? value : filled;
}

/** As `useRemembered`, for a value that `schema` describes. */
export function useFormValue(name: string, schema: unknown): [unknown, (value: unknown) => void] {
  const [typed, setTyped] = useRemembered<{ value?: unknown; schema?: unknown }>(name, {});
  const value = isEqual(typed.schema, schema) ? typed.value : adapt(typed.value, typed.schema, schema);
  return [value, (next) => setTyped({ value: next, schema })];
}
