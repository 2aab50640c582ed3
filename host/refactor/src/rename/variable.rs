//! Plans the rename of a variable, which is stored in the vault or declared under `[variables]`.

use tenon_base::{Result, refused};
use tenon_graph::suggest;
use tenon_project::Project;

use super::{OTHER_STORES, check_differs, follow, note_unreadable};
use crate::plan::Planned;
use crate::roles::Role;
use crate::runs::{has_variable, unfinished};
use crate::sources::{FileSort, Sources};
use crate::steps::RefactorStep;
use crate::usages::{self, Meaning, NameUsage, NamedVariable};

pub(crate) async fn plan(
    project: &Project,
    sources: &Sources,
    name: &str,
    to: &str,
    is_undo: bool,
) -> Result<Planned> {
    let stored: Vec<_> =
        project.variables().list().await?.into_iter().map(|variable| variable.name).collect();
    let usages = if name.is_empty() { Vec::new() } else { usages::find(sources, &NamedVariable(name)) };
    let is_stored = stored.iter().any(|other| other == name);
    if !is_stored && !usages.iter().any(|usage| usage.is_in_settings() && usage.role == Some(Role::Variable))
    {
        return Err(refused!(Missing, "there is no variable {name:.80}"; "{}", suggest(name, &stored)));
    }
    check_differs(name, to)?;
    project.variables().check_name(to)?;
    if stored.iter().any(|other| other == to) {
        return Err(refused!(Conflict, "there is a variable {to} already"; "choose another name"));
    }
    // A key would otherwise be sent to wherever the new name is used.
    let is_live = |usage: &&NameUsage| {
        let was_left_by_rename = is_undo && usage.meaning != Meaning::Certain;
        let is_read = matches!(usage.source.sort, FileSort::Settings | FileSort::Definition(_));
        is_read && usage.role != Some(Role::Code) && !was_left_by_rename
    };
    if let Some(usage) = usages::find(sources, &NamedVariable(to)).iter().find(is_live) {
        return Err(refused!(Conflict,
            "{} already names {to}, and would then get this value", usage.place();
            "remove that, or choose another name"
        ));
    }

    let mut planned = Planned::default();
    if is_stored {
        planned.steps.push(RefactorStep::RenameVariable { from: name.to_owned(), to: to.to_owned() });
        planned.plan.notes.push("The stored value moves to the new name.".to_owned());
        planned.plan.notes.extend(sources.has_other_stores().then(|| OTHER_STORES.to_owned()));
        for (variable, verb) in [(name, "no longer"), (to, "then")] {
            let note =
                |provider| format!("The provider `{provider}` looks for {variable}, and {verb} finds it.");
            planned.plan.notes.extend(tenon_model::preset_with_key(variable).map(note));
        }
    }
    for (source, text) in follow(&usages, to, &mut planned.plan)? {
        planned.edit(&source.file, &source.text, &text);
    }
    planned.plan.runs = unfinished(project, |pin| has_variable(pin, name)).await?;
    planned.plan.needs_force = !planned.plan.runs.is_empty();
    note_unreadable(sources, &mut planned.plan);
    Ok(planned)
}
