//! The settings that a template needs in a project which has its own `tenon.toml`.

use serde_json::{Value, json};
use tenon_base::Result;
use tenon_link::config::FILE;
use tenon_package::SettingsEditor;
use tenon_project::scaffold::{self, ProjectTemplate};

use crate::Admin;
use crate::tables::items;

const SCRIPTED: &str = "scripted";

impl Admin<'_> {
    /// Gives the template a model that works, and says what adding it does. A model that works already stays.
    pub(crate) fn prepare_for(
        self,
        template: &ProjectTemplate,
        editor: &mut SettingsEditor,
    ) -> Result<Vec<String>> {
        let files = scaffold::preview(self.project.root(), template.id)?;
        let list = |files: &[String]| {
            let quoted = files.iter().filter(|file| *file != FILE).map(|file| format!("`{file}`"));
            Some(quoted.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
        };
        let mut sentences = Vec::from_iter(list(&files.written).map(|files| format!("Adds {files}.")));
        sentences.extend(
            list(&files.kept).map(|files| format!("Keeps your own {files}, so the template may not run.")),
        );

        let own = template.files.iter().find(|(file, _)| *file == FILE).map_or("", |(_, text)| text);
        let script = SettingsEditor::parse(own)?.value()["providers"][SCRIPTED]["replies"].clone();
        if items(&script).is_empty() {
            return Ok(sentences);
        }
        let (config, egress) = (self.workspace().config.current()?, &self.workspace().egress);
        let provider = config.choose_model(egress, None, None).ok().map(|(provider, _)| provider);
        let lacks_key =
            provider.as_ref().is_none_or(|name| config.models(egress).missing_key(name).is_some());
        match provider {
            _ if lacks_key && !config.names_a_model() => {
                editor.set_section("model", &json!({ "provider": SCRIPTED }))
            }
            Some(name) if name == SCRIPTED => {}
            provider => {
                let caution = if lacks_key { ", which cannot be called yet" } else { "" };
                sentences
                    .push(format!("It runs on your model from `{}`{caution}.", provider.unwrap_or_default()));
                return Ok(sentences);
            }
        }
        let mut table = editor.value()["providers"][SCRIPTED].clone();
        table["replies"] = with_script(items(&table["replies"]), items(&script), template.id).into();
        editor.set_table("providers", SCRIPTED, &table);
        sentences.push("A script plays its model, until you choose a real one in Settings.".to_owned());
        Ok(sentences)
    }
}

/// The first reply that fits is used. The template's replies therefore go before the project's first reply that
/// fits anything, and each gets a condition that keeps it from answering the project's other agents.
fn with_script(own: &[Value], script: &[Value], template: &str) -> Vec<Value> {
    let narrowed = script.iter().cloned().map(|mut reply| {
        let (key, value) = match template {
            "support" => ("offers", json!("issue_refund")),
            "extract" => ("structured", json!(true)),
            "data-analyst" => ("offers", json!("run_code")),
            "team" if reply["when"]["system"].is_null() => ("offers", json!("discount")),
            _ => return reply,
        };
        reply["when"][key] = value;
        reply
    });
    let place = own.iter().position(|reply| reply.get("when").is_none()).unwrap_or(own.len());
    let new = narrowed.filter(|reply| !own.contains(reply) && !script.iter().all(|it| own.contains(it)));
    own[..place].iter().cloned().chain(new).chain(own[place..].iter().cloned()).collect()
}
