//! Plans the rename of a definition.

use tenon_base::{Result, refused};
use tenon_graph::{is_php_file, php_class_name};
use tenon_link::{Catalog, Kind};
use tenon_project::Project;

use super::{OTHER_STORES, check_differs, follow, former_names, note_unreadable};
use crate::plan::{FileChange, Planned};
use crate::roles::Role;
use crate::runs::{has_definition, heirs, resumable, unfinished};
use crate::sources::{Source, Sources};
use crate::steps::RefactorStep;
use crate::usages::{self, DefinitionName, Meaning, NameUsage};

/// `undone_ms` is the time of the rename that this one undoes.
pub(crate) async fn plan(
    project: &Project,
    sources: &Sources,
    kind: Kind,
    name: &str,
    to: &str,
    undone_ms: Option<u64>,
) -> Result<Planned> {
    let (definitions, own) = (project.definitions(), sources.require(kind, name)?);
    check_differs(name, to)?;
    check_movable(sources, kind, own)?;
    check_free(project, sources, kind, own, to).await?;

    let shares_grant = definitions.other_holder(name, Some(own.file.as_str())).is_some();
    let mut usages = usages::find(sources, &DefinitionName::of(sources, kind, own, shares_grant));
    let mut moved = vec![own];
    if let Some((code, usage)) = own_code(project, sources, own, to) {
        let after_own = usages.iter().rposition(|other| other.source.file == own.file);
        usages.insert(after_own.map_or(usages.len(), |index| index + 1), usage);
        moved.push(code);
    }
    let mut planned = Planned::default();
    let mut texts = follow(&usages, to, &mut planned.plan)?;
    if texts.iter().all(|(source, _)| source.file != own.file) {
        moved.truncate(1);
    }
    check_approval_holds(project, kind, name, &usages).await?;
    planned.plan.runs = unfinished(project, |pin| has_definition(pin, kind, name)).await?;
    let (mut additions, mut removals) = (Vec::new(), Vec::new());
    for source in moved {
        let changed = texts.iter().position(|(other, _)| other.file == source.file);
        let mut text = changed.map_or_else(|| source.text.clone(), |index| texts.remove(index).1);
        if matches!(kind, Kind::Workflow | Kind::Agent) {
            text = former_names::record(&source.file, &text, [name, to], !planned.plan.runs.is_empty())?;
        }
        let file = with_name(&source.file, to);
        // A definition comes after its code, and goes before it.
        additions.insert(0, RefactorStep::file(&file, None, Some(&text)));
        removals.push(RefactorStep::file(&source.file, Some(&source.text), None));
        let change = FileChange::new(&source.file, &source.text, &text);
        planned.plan.files.push(FileChange { moved_to: Some(file), ..change });
    }

    // While a grant moves, both names have the same code. Other definitions have no grant but may need approval,
    // so neither name exists until the settings and the references agree.
    let scopes = definitions.data_scope(kind, name).zip(definitions.data_scope(kind, to));
    let (first, last) = if scopes.is_some() { (additions, removals) } else { (removals, additions) };
    planned.steps.extend(first);
    let (settings, others) =
        texts.split_at(texts.iter().take_while(|(it, _)| it.file.ends_with(".toml")).count());
    settings.iter().for_each(|(source, text)| planned.edit(&source.file, &source.text, text));
    let mut has_data = false;
    if let Some((from, to)) = scopes {
        has_data = definitions.has_data(&from).await?;
        planned.plan.notes.extend(has_data.then(|| "Its key-value data moves to the new name.".to_owned()));
        planned.plan.notes.extend(sources.has_other_stores().then(|| OTHER_STORES.to_owned()));
        planned.steps.push(RefactorStep::MoveData { from, to });
    }
    others.iter().for_each(|(source, text)| planned.edit(&source.file, &source.text, text));
    planned.steps.extend(last);

    let plan = &mut planned.plan;
    let is_binding = has_data || usages.iter().any(binds_runs);
    if is_binding && matches!(kind, Kind::Tool | Kind::Node) {
        // The grant must not reach the code that had the new name when a run began.
        plan.runs.extend(heirs(project, to, undone_ms).await?);
    }
    plan.needs_force = is_binding && !plan.runs.is_empty();
    plan.notes.extend(note_on_old_name(kind, name, &usages));
    note_unreadable(sources, plan);
    Ok(planned)
}

/// A run that loses a grant can do less, but one that loses an approval can do more, so this cannot be forced.
async fn check_approval_holds(
    project: &Project,
    kind: Kind,
    name: &str,
    usages: &[NameUsage<'_>],
) -> Result<()> {
    let is_approval = |usage: &&NameUsage| usage.is_in_settings() && usage.role == Some(Role::Approval);
    let Some(place) = usages.iter().find(is_approval).map(NameUsage::place) else { return Ok(()) };
    let runs = resumable(project, |pin| has_definition(pin, kind, name)).await?;
    let Some(run) = runs.first() else { return Ok(()) };
    let tenant = run.tenant.as_ref().map(|name| format!(" of the tenant {name}")).unwrap_or_default();
    Err(refused!(Conflict,
        "unfinished or failed runs, such as {}{tenant}, would call `{name}` without the approval that {place} asks for",
        run.run_id;
        "let them finish, or cancel them ({} in all)", runs.len()
    ))
}

/// Whether a run that has begun still reads this setting.
fn binds_runs(usage: &NameUsage) -> bool {
    let only_starts_runs = matches!(usage.role, Some(Role::Name(_)))
        || usage.is_scripted()
        || usage.path().last().is_some_and(|key| key == "expose");
    usage.is_in_settings() && !only_starts_runs
}

fn note_on_old_name(kind: Kind, name: &str, usages: &[NameUsage]) -> Option<String> {
    if matches!(kind, Kind::Workflow | Kind::Agent) {
        let note =
            "With `renamed_from` it keeps its conversations and runs, and still answers to the names there.";
        return Some(note.to_owned());
    }
    let note = format!(
        "Tenants' definitions are not changed. They can go on using `{name}` if you add it to `aliases`."
    );
    usages.iter().any(|usage| usage.role == Some(Role::Shared)).then_some(note)
}

fn check_movable(sources: &Sources, kind: Kind, own: &Source) -> Result<()> {
    let file = &own.file;
    if is_php_file(file) {
        return Err(refused!(Invalid, "{file} is named after its PHP class"; "rename both in an editor"));
    }
    match sources.definitions(kind).find(|other| other.name() == own.name() && other.file != *file) {
        Some(other) => Err(refused!(Conflict, "{file} and {} have one name", other.file; "delete one first")),
        None => Ok(()),
    }
}

/// Refuses a name that has a definition, settings or data, which the renamed definition would take over.
async fn check_free(project: &Project, sources: &Sources, kind: Kind, own: &Source, to: &str) -> Result<()> {
    let (definitions, internals) = (project.definitions(), project.internals());
    definitions.check_name(kind, to)?;
    let taken = |what: String| Err(refused!(Conflict, "the name `{to}` {what}"; "choose another name"));
    let (found, file) =
        (internals.linker().await?.catalog.find(kind, to, &[]).ok(), with_name(&own.file, to));
    let is_own_alias = found.as_ref() == Some(&own.file);
    let listed = sources.named(kind, to).map(|other| other.file.clone());
    // On some systems a file is also found by a name in another case.
    let other = listed.or(found.filter(|_| !is_own_alias)).or(exists(project, &file).then_some(file));
    if let Some(other) = other {
        return taken(format!("is taken by {other}"));
    }
    if internals.workspace.named_bundle(kind, to).is_some() {
        return taken("is taken by a bundle".to_owned());
    }
    if let Some(scope) = definitions.data_scope(kind, to) {
        if let Some(holder) = definitions.other_holder(to, None) {
            return taken(format!("would share its grant with {holder}"));
        }
        if definitions.has_data(&scope).await? {
            return taken("still has the key-value data of an earlier definition".to_owned());
        }
    }
    let is_inherited = |usage: &&NameUsage| {
        usage.is_in_settings() && !usage.is_scripted() && (usage.role == Some(Role::Grantee) || !is_own_alias)
    };
    match usages::find(sources, &DefinitionName::bare(kind, to)).iter().find(is_inherited) {
        Some(usage) => Err(refused!(Conflict,
            "{} already names `{to}`, and would then apply to this {}", usage.place(), kind.noun();
            "remove that, or choose another name"
        )),
        None => Ok(()),
    }
}

/// The `source` file, if it is named after this definition and belongs to it alone, and the place that names it.
fn own_code<'a>(
    project: &Project,
    sources: &'a Sources,
    own: &'a Source,
    to: &str,
) -> Option<(&'a Source, NameUsage<'a>)> {
    let catalog = Catalog::of_folder(project.root());
    let file = own.code_file(&catalog).filter(|file| Catalog::name_of(file) == own.name())?;
    let code = sources.all.iter().find(|source| source.file == file)?;
    let guests = sources.definitions(Kind::Tool).chain(sources.definitions(Kind::Node));
    let users = guests.filter(|guest| guest.code_file(&catalog).as_ref() == Some(&file)).count();
    if users > 1 || php_class_name(&file, &code.text).is_some() || exists(project, &with_name(&file, to)) {
        return None;
    }
    let (index, scalar) =
        own.scalars().iter().enumerate().find(|(_, it)| it.path == ["source"] && !it.is_key)?;
    let start = scalar.text.rfind('/').map_or(0, |slash| slash + 1);
    let range = start..start + own.name().len();
    let is_named = scalar.text.get(range.clone()) == Some(own.name());
    is_named.then_some((
        code,
        NameUsage { source: own, scalar: Some(index), role: None, range, meaning: Meaning::Certain },
    ))
}

fn with_name(file: &str, name: &str) -> String {
    let folder = &file[..file.rfind('/').map_or(0, |slash| slash + 1)];
    format!("{folder}{name}{}", &file[folder.len() + Catalog::name_of(file).len()..])
}

fn exists(project: &Project, file: &str) -> bool {
    project.root().join(file).symlink_metadata().is_ok()
}
