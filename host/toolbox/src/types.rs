//! Writes a tool's schemas as a signature in TypeScript or Python, which is far shorter than JSON Schema.
//!
//! A stranger may have written a schema, so its size is bounded and its text stays within comments and strings.

use serde_json::{Map, Value};
use tenon_graph::{Language, abridged};

use crate::is_file;

const MAX_DEPTH: usize = 8;
/// Past this many parts, the rest of one schema is written as unknown. References can repeat without end.
const MAX_PARTS: usize = 600;
const MAX_ENUM_MEMBERS: usize = 50;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_FIELD_DESCRIPTION_CHARS: usize = 200;
const PYTHON_KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
/// JS looks these up on any value that is awaited or written.
const JS_PROTOCOL: &str = "then toJSON";

/// A name that can follow `tools.`.
pub fn identifier(name: &str, language: Language) -> String {
    let mut plain: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if !plain.starts_with(|first: char| first.is_ascii_alphabetic()) {
        plain.insert_str(0, "tool_");
    }
    let reserved = if language == Language::Python { PYTHON_KEYWORDS } else { JS_PROTOCOL };
    if reserved.split(' ').any(|word| word == plain) {
        plain.push('_');
    }
    plain
}

/// One member of `tools`, ending in a newline.
pub(crate) fn signature(
    language: Language,
    name: &str,
    description: &str,
    input: &Value,
    output: &Value,
) -> String {
    let description = one_line(description, MAX_DESCRIPTION_CHARS);
    let mut result_writer = TypeWriter::new(language, output);
    let result = result_writer.write(output, 0);
    let mut writer = TypeWriter::new(language, input);
    if language == Language::Python {
        let parameters =
            writer.keyword_parameters().unwrap_or_else(|| format!("arguments: {}", writer.write(input, 0)));
        let of_result = result_writer.notes.iter().map(|note| format!("result {note}"));
        let notes: String =
            writer.notes.into_iter().chain(of_result).map(|note| format!("\n    {note}")).collect();
        let text = format!("{description}{notes}").replace('\\', "\\\\").replace('"', "'");
        return format!("  async def {name}({parameters}) -> {result}:\n    \"\"\"{text}\"\"\"\n");
    }
    let is_optional = input["required"].as_array().is_none_or(Vec::is_empty);
    let parameter = match writer.write(input, 0) {
        empty if empty == "{}" => String::new(),
        written => format!("args{}: {written}", if is_optional { "?" } else { "" }),
    };
    let comment =
        if description.is_empty() { String::new() } else { format!("  {}\n", comment(&description)) };
    format!("{comment}  {name}({parameter}): Promise<{result}>;\n")
}

struct TypeWriter<'a> {
    is_python: bool,
    root: &'a Value,
    parts: usize,
    /// The references that are being expanded.
    open: Vec<&'a str>,
    /// Python has no comments within a line, so the fields' descriptions go into the docstring.
    notes: Vec<String>,
}

impl<'a> TypeWriter<'a> {
    fn new(language: Language, root: &'a Value) -> Self {
        Self { is_python: language == Language::Python, root, parts: 0, open: Vec::new(), notes: Vec::new() }
    }

    fn either(&self, typescript: &str, python: &str) -> String {
        if self.is_python { python } else { typescript }.to_owned()
    }

    fn unknown(&self) -> String {
        self.either("unknown", "Any")
    }

    fn write(&mut self, schema: &'a Value, depth: usize) -> String {
        self.parts += 1;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return self.unknown();
        } else if let Some(reference) = schema["$ref"].as_str() {
            return self.referenced(reference, depth);
        } else if is_file(schema) {
            return "FileEntry | File".to_owned();
        }
        let members =
            schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref));
        if let Some(literals) = members.and_then(|members| self.literals(members)) {
            return literals;
        }
        let composed =
            ["anyOf", "oneOf", "allOf"].into_iter().find_map(|key| Some((key, schema[key].as_array()?)));
        let written = match (composed, &schema["type"]) {
            (Some((key, members)), _) if schema.get("properties").is_none() => {
                let members =
                    members.iter().take(MAX_ENUM_MEMBERS).map(|it| self.write(it, depth + 1)).collect();
                return self.join(members, if key == "allOf" { " & " } else { " | " });
            }
            (_, Value::Array(types)) => {
                types.iter().take(7).map(|it| self.of_type(it.as_str(), schema, depth)).collect()
            }
            (_, single) => vec![self.of_type(single.as_str(), schema, depth)],
        };
        self.join(written, " | ")
    }

    fn referenced(&mut self, reference: &'a str, depth: usize) -> String {
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let Some(target) = target.filter(|_| !self.open.contains(&reference) && self.open.len() < MAX_DEPTH)
        else {
            return self.unknown();
        };
        self.open.push(reference);
        let written = self.write(target, depth);
        self.open.pop();
        written
    }

    fn of_type(&mut self, name: Option<&str>, schema: &'a Value, depth: usize) -> String {
        match name.or(schema.get("properties").map(|_| "object")).or(schema.get("items").map(|_| "array")) {
            Some("string") => self.either("string", "str"),
            Some("integer") => self.either("number", "int"),
            Some("number") => self.either("number", "float"),
            Some("boolean") => self.either("boolean", "bool"),
            Some("null") => self.either("null", "None"),
            Some("array") => match self.write(&schema["items"], depth + 1) {
                item if self.is_python => format!("list[{item}]"),
                item if item.contains(['|', '&']) => format!("Array<{item}>"),
                item => format!("{item}[]"),
            },
            Some("object") => self.object(schema, depth),
            _ => self.unknown(),
        }
    }

    fn object(&mut self, schema: &'a Value, depth: usize) -> String {
        let others = &schema["additionalProperties"];
        let is_open = others.is_object() || *others == true;
        if schema["properties"].as_object().is_none_or(|properties| properties.is_empty() && is_open) {
            let member = self.write(others, depth + 1);
            return self.either(&format!("Record<string, {member}>"), &format!("dict[str, {member}]"));
        }
        let mut fields = Vec::new();
        for Field { name, written, is_required, note } in self.fields(schema, depth) {
            let quoted = Value::from(name).to_string();
            fields.push(match (self.is_python, is_required) {
                (true, true) => format!("{quoted}: {written}"),
                (true, false) => format!("{quoted}: NotRequired[{written}]"),
                (false, _) => {
                    let note = note.map(|note| comment(&note) + " ").unwrap_or_default();
                    let key = if is_identifier(name, Language::Js) { name } else { &quoted };
                    format!("{note}{key}{}: {written}", if is_required { "" } else { "?" })
                }
            });
        }
        format!("{{{}}}", fields.join(", "))
    }

    fn fields(&mut self, schema: &'a Value, depth: usize) -> Vec<Field<'a>> {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut fields = Vec::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            // The top level is always whole enough to call the tool.
            if self.parts > MAX_PARTS && (depth > 0 || fields.len() > MAX_PARTS) {
                break;
            }
            let (name, note) = (&name[..name.floor_char_boundary(200)], note_on(property));
            self.notes.extend(note.iter().map(|note| format!("{}: {note}", one_line(name, 200))));
            let is_required = required.iter().take(MAX_PARTS).any(|listed| listed == name);
            fields.push(Field { name, written: self.write(property, depth + 1), is_required, note });
        }
        fields
    }

    /// The arguments as Python's keywords, if each can be written as one.
    fn keyword_parameters(&mut self) -> Option<String> {
        let properties: &Map<_, _> = self.root["properties"].as_object()?;
        if !properties.keys().all(|name| is_identifier(name, Language::Python)) {
            return None;
        }
        let write = |it: Field| {
            format!(", {}: {}{}", it.name, it.written, if it.is_required { "" } else { " = ..." })
        };
        let parameters: String = self.fields(self.root, 0).into_iter().map(write).collect();
        Some(if parameters.is_empty() { parameters } else { format!("*{parameters}") })
    }

    fn literals(&mut self, members: &[Value]) -> Option<String> {
        let literal = |member: &Value| match member {
            Value::Null => Some(self.either("null", "None")),
            Value::Bool(true) => Some(self.either("true", "True")),
            Value::Bool(false) => Some(self.either("false", "False")),
            Value::String(_) | Value::Number(_) => Some(member.to_string()).filter(|text| text.len() < 200),
            Value::Array(_) | Value::Object(_) => None,
        };
        let fits = (1..=MAX_ENUM_MEMBERS).contains(&members.len());
        let literals: Vec<_> = fits.then(|| members.iter().map(literal).collect::<Option<_>>())??;
        self.parts += literals.len() / 4;
        Some(self.either(&literals.join(" | "), &format!("Literal[{}]", literals.join(", "))))
    }

    fn join(&self, mut members: Vec<String>, operator: &str) -> String {
        let unknown = self.unknown();
        members.dedup();
        if operator == " & " {
            members.retain(|member| *member != unknown);
        }
        if members.is_empty() || members.contains(&unknown) { unknown } else { members.join(operator) }
    }
}

struct Field<'a> {
    name: &'a str,
    written: String,
    is_required: bool,
    note: Option<String>,
}

/// What a type cannot say of a field: its description, its format and its default.
fn note_on(schema: &Value) -> Option<String> {
    let format =
        schema["format"].as_str().filter(|_| schema["type"] == "string").map(|name| format!("({name:.20})"));
    let default = schema.get("default").map(|default| format!("Default: {:.60}", default.to_string()));
    let description = schema["description"].as_str().map(|text| one_line(text, MAX_FIELD_DESCRIPTION_CHARS));
    let note = [description, format, default].into_iter().flatten().collect::<Vec<_>>().join(" ");
    Some(one_line(&note, MAX_DESCRIPTION_CHARS)).filter(|note| !note.is_empty())
}

fn is_identifier(name: &str, language: Language) -> bool {
    identifier(name, language) == name
}

fn one_line(text: &str, max_chars: usize) -> String {
    let text = abridged(text, max_chars);
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

fn comment(text: &str) -> String {
    format!("/** {} */", text.replace("*/", "* /"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn order() -> (Value, Value) {
        let input = json!({
            "type": "object",
            "properties": {
                "id": { "type": "integer", "description": "The order's\n number */" },
                "state": { "enum": ["open", null], "default": "open" },
                "scan": { "type": "object", "format": "file" },
            },
            "required": ["id"],
        });
        let output = json!({
            "$defs": { "line": { "properties": { "unit-price": { "type": ["number", "null"] }, "parts": { "items": { "$ref": "#/$defs/line" } } } } },
            "type": "array",
            "items": { "$ref": "#/$defs/line" },
        });
        (input, output)
    }

    #[test]
    fn schemas_become_typescript() {
        let (input, output) = order();
        assert_eq!(
            signature(Language::Js, "order", "Reads an order", &input, &output),
            "  /** Reads an order */\n  order(args: {/** The order's number * / */ id: number, /** Default: \"open\" */ \
             state?: \"open\" | null, scan?: FileEntry | File}): Promise<Array<{\"unit-price\"?: number | null, \
             parts?: unknown[]}>>;\n"
        );
        let none = json!({ "type": "object", "properties": {} });
        assert_eq!(signature(Language::Js, "now", "", &none, &Value::Null), "  now(): Promise<unknown>;\n");
    }

    #[test]
    fn schemas_become_python() {
        let (input, output) = order();
        assert_eq!(
            signature(Language::Python, "order", "Reads an \"order\"", &input, &output),
            "  async def order(*, id: int, state: Literal[\"open\", None] = ..., scan: FileEntry | File = ...) -> \
             list[{\"unit-price\": NotRequired[float | None], \"parts\": NotRequired[list[Any]]}]:\n    \
             \"\"\"Reads an 'order'\n    id: The order's number */\n    state: Default: 'open'\"\"\"\n"
        );
        let keyword = json!({ "properties": { "from": { "type": "string" } }, "required": ["from"] });
        let written = signature(Language::Python, "send", "", &keyword, &Value::Null);
        assert!(written.starts_with("  async def send(arguments: {\"from\": str}) -> Any:"), "{written}");
    }

    #[test]
    fn names_become_identifiers() {
        for (name, language, expected) in [
            ("issues/list-for-repo", Language::Js, "issues_list_for_repo"),
            ("2fa", Language::Js, "tool_2fa"),
            ("__class__", Language::Python, "tool___class__"),
            ("then", Language::Js, "then_"),
            ("import", Language::Python, "import_"),
            ("import", Language::Js, "import"),
        ] {
            assert_eq!(identifier(name, language), expected);
        }
    }

    fn random_schema(rng: &mut fastrand::Rng, depth: usize) -> Value {
        const TEXTS: [&str; 6] = ["a", "*/ x", "\"\"\"", "two\nlines", "\\", "\u{2028}é"];
        let inner = |rng: &mut fastrand::Rng| random_schema(rng, depth + 1);
        let text = TEXTS[rng.usize(..TEXTS.len())];
        match rng.u8(..if depth > 4 { 4 } else { 8 }) {
            0 => json!({ "$ref": (["#", "#/properties/a", "#/anyOf/0", "x"][rng.usize(..4)]) }),
            1 => json!({ "type": ["string", "null", 7], "description": text, "default": text }),
            2 => json!({ "enum": [text, 1, null] }),
            3 => json!(rng.bool()),
            4 => json!({ "items": inner(rng) }),
            5 => json!({ "anyOf": [inner(rng), inner(rng)] }),
            6 => json!({ "type": "object", "additionalProperties": inner(rng) }),
            _ => {
                json!({ "properties": { "a": inner(rng), text: inner(rng), "b": { "$ref": "#" } }, "description": text })
            }
        }
    }

    #[test]
    fn any_schema_gives_one_short_signature() {
        for seed in 0..2000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (input, output) = (random_schema(rng, 0), random_schema(rng, 0));
            let typescript = signature(Language::Js, "f", "*/\n\"\"\"", &input, &output);
            assert_eq!(typescript.lines().count(), 2, "seed {seed}: {typescript}");
            let python = signature(Language::Python, "f", "*/\n\"\"\"", &input, &output);
            let docstring = python.split_once('\n').unwrap().1;
            assert_eq!(docstring.matches('"').count(), 6, "seed {seed}: {python}");
            assert!(typescript.len().max(python.len()) < 60_000, "seed {seed}");
        }
    }
}
