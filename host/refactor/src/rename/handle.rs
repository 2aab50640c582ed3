//! Plans the rename of a custom node's handle. Unfinished runs keep their own node and edges, which agree.

use tenon_base::{Result, refused};
use tenon_graph::{suggest, text_of};
use tenon_link::config::MAX_NAME_BYTES;
use tenon_link::{Catalog, Kind};
use tenon_project::Project;

use super::{check_differs, follow, note_unreadable};
use crate::plan::Planned;
use crate::runs::{has_definition, unfinished};
use crate::sources::Sources;
use crate::usages::{self, HandleName};

/// The engine leaves by these of its own accord, and an edge may mean `default` without naming it.
const ENGINE_HANDLES: [&str; 5] = ["default", "error", "rejected", "timeout", "toolset"];

pub(crate) async fn plan(
    project: &Project,
    sources: &Sources,
    node: &str,
    name: &str,
    to: &str,
) -> Result<Planned> {
    let own = sources.require(Kind::Node, node)?;
    let listed = own.value()["handles"].as_array().into_iter().flatten();
    let handles: Vec<_> = listed.map(|handle| text_of(handle).into_owned()).collect();
    if let Some(handle) = [name, to].into_iter().find(|handle| ENGINE_HANDLES.contains(handle)) {
        return Err(refused!(Invalid,
            "the handle `{handle}` has a meaning of its own"; "choose another, or change the edges by hand"
        ));
    }
    if name.trim().is_empty() || !handles.iter().any(|handle| handle == name) {
        return Err(refused!(Missing, "`{node}` has no handle `{name:.80}`"; "{}", suggest(name, &handles)));
    }
    check_differs(name, to)?;
    let is_name = to.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '-'));
    if !is_name || !(1..=MAX_NAME_BYTES).contains(&to.len()) {
        return Err(refused!(Invalid,
            "`{to:.80}` cannot name a handle"; "use up to {MAX_NAME_BYTES} letters, digits, `_` and `-`"
        ));
    }
    if handles.iter().any(|handle| handle == to) {
        return Err(refused!(Conflict, "`{node}` has a handle `{to}` already"; "choose another name"));
    }

    let mut planned = Planned::default();
    planned.plan.runs = unfinished(project, |pin| has_definition(pin, Kind::Node, node)).await?;
    let mut catalog = Catalog::of_folder(project.root());
    let own_files = [own.file.clone()].into_iter().chain(own.code_file(&catalog)).collect();
    let handle = HandleName { name, node_names: catalog.refs("", &own.file), own_files };
    for (source, text) in follow(&usages::find(sources, &handle), to, &mut planned.plan)? {
        planned.edit(&source.file, &source.text, &text);
    }
    planned.plan.notes.push(format!("The node fails while its code returns `{name}`, so change that next."));
    if !planned.plan.runs.is_empty() {
        planned.plan.notes.push(format!(
            "Unfinished runs go on with the old handle. One that has left the node by `{name}` cannot be upgraded."
        ));
    }
    note_unreadable(sources, &mut planned.plan);
    Ok(planned)
}
