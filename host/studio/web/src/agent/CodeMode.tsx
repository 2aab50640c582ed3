import { Choice, type ControlProps } from "../form/controls";
import { SchemaForm } from "../form/SchemaForm";
import { isFields, textOf, unlessEmpty, withField, type Fields } from "../json";

const MODES = { off: "Off: it calls tools one by one", js: "JavaScript", python: "Python" };
const OPTIONS = {
  properties: {
    packages: {
      type: "array",
      items: { type: "string" },
      description: "What a program may import, such as `papaparse` or `../lib/rates.js`",
    },
    max_calls: { type: "integer", title: "Most tool calls in a program", default: 1000 },
  },
};

function modeOf(value: unknown): string {
  const named = isFields(value) ? (value.language ?? true) : value;
  return named === true ? "js" : named ? textOf(named) : "off";
}

/** `code_mode`, which is a flag, a language, or an object with options. */
export function CodeMode({ id, value, onChange }: ControlProps) {
  const mode = modeOf(value);
  const options = isFields(value) ? withField(value, "language", undefined) : {};
  const write = (language: string | undefined, fields: Fields) => {
    if (language === "off") onChange(undefined);
    else if (unlessEmpty(fields)) onChange({ language, ...fields });
    else onChange(language === "js" || language);
  };
  return (
    <div className="items">
      <Choice
        id={id}
        choices={Object.keys(MODES)}
        nameOf={(name) => new Map(Object.entries(MODES)).get(name) ?? name}
        value={mode}
        onChange={(language) => write(language, options)}
      />
      {mode !== "off" && (
        <div className="nested stack">
          <SchemaForm schema={OPTIONS} value={options} onChange={(fields) => write(mode, fields)} />
        </div>
      )}
    </div>
  );
}
