//! The operator's changes to the settings over HTTP.

mod editing;
mod installing;
mod offers;
mod refusals;
mod secrets;

use std::fs;

use serde_json::{Value, json};

use crate::serve::fixture::Served;
use crate::support::Project;

/// A project, and the API of its studio.
struct Studio {
    served: Served,
    project: Project,
}

impl Studio {
    fn start(files: &[(&str, &str)]) -> Self {
        let project = Project::new(files);
        Self { served: Served::start(&project, &["--studio"]), project }
    }

    fn settings(&self) -> String {
        fs::read_to_string(self.project.path().join("tenon.toml")).unwrap_or_default()
    }

    #[track_caller]
    fn preview(&self, change: &Value) -> Value {
        self.served.post(200, "/api/settings/preview", change.clone())
    }

    #[track_caller]
    fn apply(&self, status: u16, change: &Value, preview: &Value, keys: Value) -> Value {
        let request = json!({ "change": change, "preview": preview["id"], "keys": keys });
        self.served.post(status, "/api/settings/apply", request)
    }

    /// Previews and applies a change, and returns the preview.
    #[track_caller]
    fn change(&self, change: Value) -> Value {
        let preview = self.preview(&change);
        self.apply(200, &change, &preview, json!({}));
        preview
    }

    #[track_caller]
    fn refusal(&self, status: u16, change: Value) -> Value {
        self.served.post(status, "/api/settings/preview", change)["error"]["message"].take()
    }
}

fn set(section: &str, name: &str, values: Value) -> Value {
    json!({ "set": { "section": section, "name": name, "values": values } })
}

fn grant(name: &str, add: Value) -> Value {
    json!({ "grant": { "name": name, "add": add } })
}
