//! Follows a body's imports through the project and its packages, and collects the files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tenon_base::{Fault, fault};

use super::builtins;
use super::resolve::{ModuleResolver, Resolution};
use super::translate::{ModuleRequest, translate_file};
use crate::imports::{ImportedFiles, ProjectFiles, is_in_package};
use crate::{BuildPolicy, LINE_PREFIX, confine};

/// The archive's entry that holds [`ModuleLinks`]. No imported file has this path, since it is hidden.
pub(super) const LINKS_FILE: &str = ".links.json";

/// What each request of each file meant when the files were gathered, so that a paused run does not depend on
/// later rules. The body's path is empty, and a request is named by its key. This is a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ModuleLinks(pub BTreeMap<String, BTreeMap<String, Resolution>>);

/// A file whose requests are yet to be followed.
struct Importer {
    path: String,
    /// The line of the body that led to the file, if the body cannot run without the file.
    required_at: Option<u32>,
}

pub(crate) async fn gather(
    requests: &[ModuleRequest],
    body_folder: &str,
    project: &ProjectFiles,
    policy: &BuildPolicy,
) -> Result<ImportedFiles, Fault> {
    let resolver = ModuleResolver::new(project);
    let (mut files, mut links, mut seen) = (ImportedFiles::new(), ModuleLinks::default(), BTreeSet::new());
    let mut level = vec![(Importer { path: String::new(), required_at: None }, requests.to_vec())];
    // The files are parsed a level at a time, since each parse costs a new process.
    while !level.is_empty() {
        let (mut next, mut texts) = (Vec::new(), Vec::new());
        for (importer, requests) in level {
            let is_body = importer.path.is_empty();
            let folder =
                if is_body { body_folder } else { importer.path.rsplit_once('/').unwrap_or_default().0 };
            for request in
                requests.iter().filter(|request| builtins::node_module(&request.specifier).is_none())
            {
                let body_line = if is_body { Some(request.line) } else { importer.required_at };
                let required_at = body_line.filter(|_| request.is_required);
                let resolution = match resolver.resolve(folder, request) {
                    Resolution::File { path, is_module_type } if !seen.contains(&path) => match project
                        .read(&path)
                    {
                        Ok(content) => {
                            seen.insert(path.clone());
                            texts.push((path.clone(), String::from_utf8_lossy(&content).into_owned()));
                            files.insert(path.clone(), content);
                            next.push(Importer { path: path.clone(), required_at });
                            Resolution::File { path, is_module_type }
                        }
                        Err(cause) => {
                            let at = body_line.map(|line| format!("{LINE_PREFIX}{line}")).unwrap_or_default();
                            return Err(
                                fault!(Compile, "cannot import {path}: {cause}{at}"; "correct that, or do without the file"),
                            );
                        }
                    },
                    other => other,
                };
                if let (Resolution::Missing { cause, remedy }, Some(line)) = (&resolution, required_at) {
                    let is_own_file = !is_body && !is_in_package(&importer.path);
                    let place = if is_own_file {
                        format!("{}:{}: ", importer.path, request.line)
                    } else {
                        String::new()
                    };
                    return Err(fault!(Compile, "{place}{cause}{LINE_PREFIX}{line}"; "{remedy}"));
                }
                links.0.entry(importer.path.clone()).or_default().insert(request.key(), resolution);
            }
        }
        if next.is_empty() {
            break;
        }
        // A file that cannot be parsed fails when it is loaded, which may be never.
        let parse_all = move || {
            let requests_of =
                |(path, text): &(String, String)| translate_file(path, text).unwrap_or_default().requests;
            texts.iter().map(requests_of).collect::<Vec<_>>()
        };
        level = next.into_iter().zip(confine::isolate(policy.limits, parse_all).await?).collect();
    }
    files.insert(LINKS_FILE.to_owned(), serde_json::to_vec(&links).expect("it has only text keys"));
    Ok(files)
}
