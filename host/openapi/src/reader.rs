//! Reads one operation of a description.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon_graph::{Schema, abridged, text_of};

use crate::operation::{BODY, BodyKind, Operation, Parameter, Place, RequestBody, Style, TextFormat};
use crate::references::resolve;
use crate::request::{PathPart, has_dot_segment, path_parts};
use crate::routes::Routes;
use crate::schema::{self, Converter};

const MAX_PARAMETERS: usize = 256;
const MAX_DESCRIPTION_CHARS: usize = 1000;
/// OpenAPI says to ignore the first three. The others would get round approval by method.
const IGNORED_HEADERS: [&str; 6] = [
    "accept",
    "content-type",
    "authorization",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// Each error says why the operation cannot be used.
pub(crate) struct OperationReader<'a> {
    pub root: &'a Value,
    pub routes: &'a Routes<'a>,
    pub path: &'a str,
    /// The path item, whose parameters its operations share.
    pub item: &'a Value,
    pub method: &'a str,
    pub operation: &'a Value,
}

/// An argument, as the description declares it.
struct Argument<'a> {
    name: String,
    schema: &'a Value,
    description: &'a Value,
    is_required: bool,
}

impl<'a> OperationReader<'a> {
    pub fn read(&self) -> Result<Operation, String> {
        if self.method == "trace" {
            return Err("TRACE would echo the credentials".to_owned());
        }
        if !self.operation.is_object() {
            return Err("it is not an object".to_owned());
        }
        // Some files add a fragment, to describe one path twice.
        let path = self.path.split('#').next().unwrap_or_default();
        let (parameters, mut arguments): (Vec<_>, Vec<_>) = self.parameters(path)?.into_iter().unzip();
        let (body, argument) = self.body()?.unzip();
        arguments.extend(argument);
        let input_schema = self.input_schema(&arguments, body.as_ref())?;
        let method = self.method.to_uppercase();
        let description = self.description().unwrap_or_else(|| format!("{method} {path}"));
        let narrower_routes = self.routes.narrower_than(&method, path);
        let (path, accept) = (path.to_owned(), self.accept());
        let output_schema = crate::response::outline(self.root, self.operation);
        Ok(Operation {
            method,
            output_schema,
            path,
            description,
            input_schema,
            parameters,
            body,
            accept,
            narrower_routes,
            is_paged: false,
        })
    }

    fn description(&self) -> Option<String> {
        let texts = ["summary", "description"].map(|key| self.operation[key].as_str().map(str::trim));
        let mut texts: Vec<_> = texts.into_iter().flatten().filter(|text| !text.is_empty()).collect();
        texts.dedup();
        (!texts.is_empty()).then(|| abridged(&texts.join("\n\n"), MAX_DESCRIPTION_CHARS).into_owned())
    }

    fn parameters(&self, path: &str) -> Result<Vec<(Parameter, Argument<'a>)>, String> {
        let placeholders = placeholders(path)?;
        let mut declared = self.declared_parameters()?;
        declared.retain(|(place, name, _)| match place {
            Place::Path => placeholders.contains(name),
            Place::Header => !IGNORED_HEADERS.contains(&name.to_ascii_lowercase().replace('_', "-").as_str()),
            Place::Query | Place::Cookie => true,
        });
        let is_declared =
            |wanted| declared.iter().any(|(place, name, _)| (*place, name) == (Place::Path, wanted));
        if let Some(name) = placeholders.iter().find(|name| !is_declared(name)) {
            return Err(format!("it does not declare the path parameter {name:.80?}"));
        }
        // Where two parameters share a name, the earlier place keeps it.
        declared.sort_by_key(|(place, ..)| *place);
        let mut read: Vec<(Parameter, Argument)> = Vec::new();
        for (place, name, declaration) in declared {
            let is_taken = |argument: &str| {
                (argument == BODY && self.operation.get("requestBody").is_some())
                    || read.iter().any(|(other, _)| other.argument == argument)
            };
            let mut argument = name.to_owned();
            while is_taken(&argument) {
                argument = format!("{}_{argument}", text_of(&declaration["in"]));
            }
            let content = declaration["content"].as_object().and_then(|content| content.iter().next());
            let is_json = content.is_some_and(|(media_type, _)| is_json(&bare(media_type)));
            let format = TextFormat { is_json, ..format_of(declaration, place, name)? };
            read.push((
                Parameter { name: name.to_owned(), argument: argument.clone(), place, format },
                Argument {
                    name: argument,
                    schema: &content.map_or(declaration, |(_, media)| media)["schema"],
                    description: &declaration["description"],
                    is_required: place == Place::Path || declaration["required"] == true,
                },
            ));
        }
        Ok(read)
    }

    /// The path item's parameters and the operation's, which replace those of the same name and place.
    fn declared_parameters(&self) -> Result<Vec<(Place, &'a str, &'a Value)>, String> {
        let mut declared = Vec::new();
        let lists = [self.item, self.operation].map(|holder| holder["parameters"].as_array());
        for declaration in lists.into_iter().flatten().flatten() {
            let declaration = resolve(self.root, declaration)?;
            let name = declaration["name"].as_str().filter(|name| !name.is_empty());
            let name = name.ok_or("a parameter has no name")?;
            let place = Place::deserialize(&declaration["in"])
                .map_err(|_| format!("{name:.80?} is not in the path, the query, a header or a cookie"))?;
            let is_token =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte));
            if place == Place::Header && !is_token {
                return Err(format!("{name:.80?} cannot name a header"));
            }
            declared.retain(|(other_place, other_name, _)| (*other_place, *other_name) != (place, name));
            declared.push((place, name, declaration));
            if declared.len() > MAX_PARAMETERS {
                return Err(format!("it has more than {MAX_PARAMETERS} parameters"));
            }
        }
        Ok(declared)
    }

    fn body(&self) -> Result<Option<(RequestBody, Argument<'a>)>, String> {
        let declaration = resolve(self.root, &self.operation["requestBody"])?;
        let is_required = declaration["required"] == true;
        let content = declaration["content"].as_object().into_iter().flatten();
        let preference = |media_type: &str| match &*bare(media_type) {
            "application/json" => 0,
            other if is_json(other) => 1,
            FORM => 2,
            MULTIPART => 3,
            other if other.starts_with("multipart/") => 5,
            _ => 4,
        };
        let Some((media_type, media)) = content.min_by_key(|(media_type, _)| preference(media_type)) else {
            return Ok(None);
        };
        if matches!(self.method, "get" | "head") {
            return if is_required {
                Err("it needs a body, which GET and HEAD do not send".to_owned())
            } else {
                Ok(None)
            };
        }
        let argument = Argument {
            name: BODY.to_owned(),
            schema: &media["schema"],
            description: &declaration["description"],
            is_required,
        };
        Ok(Some((self.body_of(media_type, media)?, argument)))
    }

    fn body_of(&self, media_type: &str, media: &Value) -> Result<RequestBody, String> {
        let (bare, schema) = (bare(media_type), resolve(self.root, &media["schema"])?);
        let charset = media_type.to_ascii_lowercase().split_once("charset=").map(|(_, rest)| rest.to_owned());
        if charset.is_some_and(|label| !label.trim_start_matches('"').starts_with("utf-8")) {
            return Err(format!("its body is {media_type:.80?}, and only UTF-8 is sent"));
        }
        let encodings = media["encoding"].as_object().into_iter().flatten();
        let is_structured =
            schema.get("properties").is_some() || matches!(schema["type"].as_str(), Some("object" | "array"));
        let kind = match &*bare {
            "*/*" | "application/*" if is_structured => BodyKind::Json,
            other if is_json(other) => BodyKind::Json,
            FORM => {
                let formats = encodings.map(|(name, encoding)| {
                    let is_styled = ["style", "explode"].iter().any(|key| encoding.get(key).is_some());
                    let is_json = !is_styled && is_json(&text_of(&encoding["contentType"]));
                    Ok((name.clone(), TextFormat { is_json, ..format_of(encoding, Place::Query, name)? }))
                });
                BodyKind::Form(formats.collect::<Result<_, String>>()?)
            }
            MULTIPART => BodyKind::Multipart(part_types(media)),
            other if other.starts_with("multipart/") => {
                return Err(format!("its body is {media_type:.80?}, which Tenon does not write"));
            }
            _ if schema::is_binary(schema) => BodyKind::File,
            other if other.starts_with("text/") || other.ends_with("xml") => BodyKind::Text,
            _ if is_structured || schema["type"] == "string" => BodyKind::Text,
            _ => BodyKind::File,
        };
        let media_type = match kind {
            BodyKind::Json if bare.contains('*') => "application/json",
            BodyKind::Text if bare.contains('*') => "text/plain",
            _ => media_type,
        };
        Ok(RequestBody { media_type: media_type.to_owned(), kind })
    }

    /// A schema that would be too large is described to a smaller depth. The server checks the rest.
    fn input_schema(&self, arguments: &[Argument], body: Option<&RequestBody>) -> Result<Value, String> {
        for max_depth in schema::DEPTHS {
            let (mut converter, mut properties) = (Converter::new(self.root, max_depth), Map::new());
            for argument in arguments {
                let kind = body.filter(|_| argument.name == BODY).map(|body| &body.kind);
                properties
                    .insert(argument.name.clone(), self.argument_schema(&mut converter, argument, kind)?);
            }
            if converter.is_over_budget() {
                continue;
            }
            let required: Vec<_> = arguments.iter().filter(|it| it.is_required).map(|it| &it.name).collect();
            let schema = json!({
                "type": "object", "properties": properties, "required": required, "additionalProperties": false
            });
            tenon_graph::check_depth(&schema, 4).map_err(|_| "its schema is nested too deeply")?;
            return match Schema::compile(&schema) {
                Ok(_) => Ok(schema),
                Err(cause) => Err(format!("its schema is not valid: {cause:.300}")),
            };
        }
        Err("its schema is too large".to_owned())
    }

    fn argument_schema(
        &self,
        converter: &mut Converter<'a>,
        argument: &Argument<'a>,
        body: Option<&BodyKind>,
    ) -> Result<Value, String> {
        let declared = resolve(self.root, argument.schema)?;
        let mut converted = match body {
            Some(BodyKind::File) => schema::file(),
            Some(BodyKind::Text) if declared["type"] != "string" => {
                Map::from_iter([("type".to_owned(), "string".into())])
            }
            Some(BodyKind::Multipart(_)) => converter.convert(argument.schema, true)?,
            _ => converter.convert(argument.schema, false)?,
        };
        if matches!(body, Some(BodyKind::Form(_) | BodyKind::Multipart(_))) {
            converted.entry("type").or_insert("object".into());
        }
        if let Some(text) = argument.description.as_str() {
            converted
                .insert("description".to_owned(), schema::described(text, declared.get("default")).into());
        }
        // The server applies the other defaults. Sending one in a PATCH would overwrite a field.
        if let Some(default) = declared.get("default").filter(|_| argument.is_required && body.is_none()) {
            converted.insert("default".to_owned(), default.clone());
        }
        Ok(converted.into())
    }

    /// The types of the successful responses, or only the JSON one if there is one.
    fn accept(&self) -> Option<String> {
        let responses = self.operation["responses"].as_object()?.iter();
        let successes = responses.filter(|(status, _)| status.starts_with('2'));
        let contents = successes.filter_map(|(_, it)| resolve(self.root, it).ok()?["content"].as_object());
        let is_plain =
            |name: &&str| name.len() < 200 && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let types: Vec<_> =
            contents.flat_map(Map::keys).map(String::as_str).filter(is_plain).take(16).collect();
        let plain_json = types.iter().find(|name| bare(name) == "application/json");
        match plain_json.or_else(|| types.iter().find(|name| is_json(&bare(name)))) {
            Some(json) => Some((*json).to_owned()),
            None => (!types.is_empty()).then(|| types.join(", ")),
        }
    }
}

/// The names of a path's parameters. It fails for a path that could lead out of the base URL.
fn placeholders(path: &str) -> Result<Vec<&str>, String> {
    let (route, query) = path.split_once('?').unwrap_or((path, ""));
    let parts = path_parts(route);
    let has_brace = |part: &PathPart| matches!(part, PathPart::Text(text) if text.contains(['{', '}']));
    if !path.starts_with('/')
        || path.starts_with("//")
        || path.contains(|c: char| c.is_control() || c == '\\')
        || has_dot_segment(route)
        || parts.iter().any(has_brace)
        || query.contains('{')
    {
        return Err(format!("{path:.200?} is not a plain path beneath the base URL"));
    }
    let names = parts.into_iter().filter_map(|part| match part {
        PathPart::Parameter(name) => Some(name),
        PathPart::Text(_) => None,
    });
    Ok(names.collect())
}

/// The format that a parameter or a form's field declares.
fn format_of(declaration: &Value, place: Place, name: &str) -> Result<TextFormat, String> {
    let allowed: &[Style] = match place {
        Place::Path => &[Style::Simple, Style::Label, Style::Matrix],
        Place::Query => &[Style::Form, Style::SpaceDelimited, Style::PipeDelimited, Style::DeepObject],
        Place::Header => &[Style::Simple],
        Place::Cookie => &[Style::Form],
    };
    let style = match declaration.get("style") {
        None => allowed[0],
        Some(written) => {
            Style::deserialize(written).ok().filter(|style| allowed.contains(style)).ok_or_else(|| {
                format!("{name:.80?} has the style {:.40}, which does not go there", written.to_string())
            })?
        }
    };
    Ok(TextFormat {
        style,
        explode: declaration["explode"].as_bool().unwrap_or(style == Style::Form),
        allows_reserved: place == Place::Query && declaration["allowReserved"] == true,
        is_json: false,
    })
}

/// A list of types or a wildcard leaves the choice to the value.
fn part_types(media: &Value) -> BTreeMap<String, String> {
    let encodings = media["encoding"].as_object().into_iter().flatten();
    let types = encodings.filter_map(|(name, encoding)| Some((name, encoding["contentType"].as_str()?)));
    let single = types.filter(|(_, declared)| !declared.contains([',', '*']));
    single.map(|(name, declared)| (name.clone(), declared.to_owned())).collect()
}

/// A media type in lower case and without parameters.
pub(crate) fn bare(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(crate) fn is_json(bare_type: &str) -> bool {
    bare_type.ends_with("/json") || bare_type.ends_with("+json")
}
