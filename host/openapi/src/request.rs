//! Puts a call's arguments into an operation's path, query and headers.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use tenon_access::HttpRequest;
use tenon_base::{Fault, fault};
use tenon_graph::{FileEntry, text_of};

use crate::operation::{BODY, Operation, Parameter, Place, Style};
use crate::routes;

/// The content of each file in [`Operation::files`], by its key.
pub type FileContents = HashMap<String, Vec<u8>>;

pub(crate) enum PathPart<'a> {
    Text(&'a str),
    Parameter(&'a str),
}

impl Operation {
    /// The files that a call sends. A file that is sent twice is listed twice.
    pub fn files(&self, arguments: &Value) -> Vec<FileEntry> {
        self.body.as_ref().map(|body| body.files(&arguments[BODY])).unwrap_or_default()
    }

    /// The request for arguments that fit the schema, without credentials.
    pub fn request(
        &self,
        base_url: &str,
        arguments: &Value,
        files: &FileContents,
    ) -> Result<HttpRequest, Fault> {
        let mut request = self.head(base_url, arguments)?;
        if let (Some(declared), Some(value)) = (&self.body, arguments.get(BODY)) {
            let (content_type, bytes) = declared.encode(value, files)?;
            request.headers.push(("content-type".to_owned(), content_type));
            request.body = bytes;
        }
        Ok(request)
    }

    /// The request without its body.
    pub fn head(&self, base_url: &str, arguments: &Value) -> Result<HttpRequest, Fault> {
        let (route, fixed_query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let mut url = format!("{}{}", base_url.trim_end_matches('/'), self.filled(route, arguments)?);
        let mut query = Vec::from_iter((!fixed_query.is_empty()).then(|| fixed_query.to_owned()));
        let (mut headers, mut cookies) = (Vec::new(), Vec::new());
        for parameter in &self.parameters {
            let (Parameter { name, format, .. }, value) = (parameter, &arguments[&parameter.argument]);
            match parameter.place {
                _ if value.is_null() => {}
                Place::Path => {}
                Place::Query => query.extend(self.pairs(parameter, value)?),
                Place::Cookie => cookies.extend(self.pairs(parameter, value)?),
                Place::Header => headers.push((name.clone(), format.header(value))),
            }
        }
        if !query.is_empty() {
            url = format!("{url}?{}", query.join("&"));
        }
        headers.extend((!cookies.is_empty()).then(|| ("cookie".to_owned(), cookies.join("; "))));
        headers.extend(self.accept.clone().map(|types| ("accept".to_owned(), types)));
        Ok(HttpRequest { method: self.method.clone(), url, headers, ..HttpRequest::default() })
    }

    fn filled(&self, route: &str, arguments: &Value) -> Result<String, Fault> {
        let mut path = String::new();
        for part in path_parts(route) {
            match part {
                PathPart::Text(text) => path += text,
                PathPart::Parameter(name) => {
                    let parameter =
                        self.parameters.iter().find(|it| it.place == Place::Path && it.name == name);
                    let parameter =
                        parameter.ok_or_else(|| fault!(Config, "the operation does not declare `{name}`"))?;
                    let value = &arguments[&parameter.argument];
                    // Without its part, a path names something else, such as the whole collection.
                    if is_blank(value) {
                        return Err(empty(parameter));
                    }
                    path += &parameter.format.segment(name, value)?;
                }
            }
        }
        if !path.starts_with('/') || has_dot_segment(&path) {
            return Err(fault!(
                InvalidInput,
                "an argument in the path cannot be `.` or `..`, or hold one between slashes"
            ));
        }
        if let Some(other) = self.narrower_routes.iter().find(|other| routes::fits(&path, other)) {
            return Err(fault!(InvalidInput,
                "these arguments make the path {other:.200?}, which is another operation's";
                "call that operation"
            ));
        }
        Ok(path)
    }

    fn pairs(&self, parameter: &Parameter, value: &Value) -> Result<Vec<String>, Fault> {
        let Parameter { name, argument, place, format } = parameter;
        // Such an object's members become parameters, and must not stand in for a declared one.
        let is_spread = format.explode && !format.is_json && format.style != Style::DeepObject;
        let fixed_query = self.path.split_once('?').unwrap_or_default().1;
        let is_declared = |key: &&String| {
            self.parameters.iter().any(|it| it.place == *place && it.name == **key && it.name != *name)
                || fixed_query.split('&').any(|pair| pair.split('=').next() == Some(key))
        };
        if let Some(key) =
            value.as_object().filter(|_| is_spread).and_then(|members| members.keys().find(is_declared))
        {
            return Err(fault!(
                InvalidInput,
                "`{argument}` cannot hold `{key}`, which is a parameter of its own"
            ));
        }
        let pairs = format.pairs(name, value)?;
        // These methods change what the query selects, which without one parameter may be everything.
        if (pairs.is_empty() && matches!(&*self.method, "PUT" | "PATCH"))
            || (is_blank(value) && self.method == "DELETE")
        {
            return Err(empty(parameter));
        }
        Ok(pairs)
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty() || items.iter().any(is_blank),
        Value::Object(members) => members.values().all(Value::is_null),
        scalar => text_of(scalar).trim().is_empty(),
    }
}

fn empty(parameter: &Parameter) -> Fault {
    let argument = &parameter.argument;
    fault!(InvalidInput, "the argument `{argument}` is part of the address, and is empty"; "give it a value")
}

/// Splits a path at each `{NAME}`. Unlike a webhook's placeholder, the name may hold any character.
pub(crate) fn path_parts(mut path: &str) -> Vec<PathPart<'_>> {
    let mut parts = Vec::new();
    while let Some((text, rest)) = path.split_once('{')
        && let Some((name, rest)) = rest.split_once('}')
    {
        parts.extend([PathPart::Text(text), PathPart::Parameter(name)]);
        path = rest;
    }
    parts.push(PathPart::Text(path));
    parts
}

/// Whether a server that decodes the path would find `.` or `..` in it.
pub(crate) fn has_dot_segment(path: &str) -> bool {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    decoded.split(['/', '\\']).any(|segment| matches!(segment.split(';').next(), Some("." | "..")))
}
