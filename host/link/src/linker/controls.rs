//! Checks an agent's `provider_options`, `fallback` and `tool_choice`.

use std::path::Path;

use tenon_base::Owner;
use tenon_graph::{AgentSettings, Document, Fallback, Located, ToolChoice, suggest};

use super::{Linker, Unresolved, unresolved};
use crate::{Agent, Offer};

impl Linker<'_> {
    /// Checks `settings`, which come from `document`, before they override those of `agent`, whose tools are
    /// bound.
    ///
    /// Earlier releases ignored these fields. So in a stored definition a mistake is only a warning, and the
    /// field is still ignored.
    pub(super) fn check_controls(
        &mut self,
        agent: &Agent,
        settings: &mut AgentSettings,
        document: &Document,
    ) {
        let mut found = Vec::new();
        let mut is_refused = |pointer: &str, checked: Result<(), Unresolved>| {
            checked.map_err(|problem| found.push((pointer.to_owned(), problem))).is_err()
        };
        settings.provider_options.take_if(|Located { value, pointer }| {
            let check_fields = |()| tenon_model::check_provider_options(value).map_err(unresolved);
            is_refused(pointer, self.check_options_origin(document).and_then(check_fields))
        });
        settings
            .tool_choice
            .take_if(|Located { value, pointer }| is_refused(pointer, check_choice(agent, value)));
        // The settings may have changed since a pin was made, so each call checks again.
        for Fallback { provider, model, pointer } in
            settings.fallback.iter().flatten().filter(|_| self.pinned.is_none())
        {
            let chosen =
                self.config.choose_model_for(agent.owner, &self.project.egress, Some(provider), Some(model));
            is_refused(pointer, chosen.map(drop).map_err(unresolved));
        }
        for (pointer, (message, help)) in found {
            self.reporting(document, |report| report.at(&pointer).error_unless_stored(&message, &help));
        }
    }

    /// Options reach the provider under the operator's key, and can change what a call costs and who sees it.
    fn check_options_origin(&self, document: &Document) -> Result<(), Unresolved> {
        let what = if Owner::of_file(document.file()).is_restricted() {
            "a submitted definition"
        } else if self.is_exporting || self.bundle().is_some() {
            "a bundle"
        } else if Path::new(document.file()).is_absolute() {
            "a file outside the project"
        } else {
            return Ok(());
        };
        let help = "remove it, and have the operator set it under [providers.NAME] in tenon.toml";
        Err((format!("{what} may not set `provider_options`"), help.to_owned()))
    }
}

/// Checks that `tool_choice` names a tool of the agent. An MCP server's tools are checked when the server lists
/// them.
fn check_choice(agent: &Agent, choice: &ToolChoice) -> Result<(), Unresolved> {
    let tools = || agent.offers.iter().filter_map(Offer::tool);
    if !choice.is_forced() || tools().count() < agent.offers.len() {
        return Ok(());
    }
    if agent.offers.is_empty() {
        let help = "bind one in `tools`; a tool that the provider hosts cannot be forced";
        return Err(("`tool_choice` requires a tool, and this agent has none".to_owned(), help.to_owned()));
    }
    let ToolChoice::Tool(name) = choice else { return Ok(()) };
    // The second of two tools with one name is offered as NAME_2.
    let is_numbered = name.rsplit_once('_').is_some_and(|(plain, number)| {
        let namesakes = tools().filter(|tool| tool.spec.name == plain).count();
        number.parse().is_ok_and(|number: usize| (2..=namesakes).contains(&number))
    });
    if is_numbered
        || tools().any(|tool| tool.spec.name == *name)
        || tools().filter(|tool| tool.is_named(name)).count() == 1
    {
        return Ok(());
    }
    let names = tools().map(|tool| tool.spec.name.as_str()).chain(["auto", "none", "required"]);
    Err((format!("`tool_choice` is `{name}`, which is not one tool of this agent"), suggest(name, names)))
}
