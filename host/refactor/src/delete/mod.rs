//! Plans deletions, and the undoing of them. A deletion keeps all that it takes away, until it is forgotten.

mod listings;
mod regrant;

use tenon_base::{Result, refused};
use tenon_graph::suggest;
use tenon_link::config::is_settings_file;
use tenon_link::{Catalog, Kind};
use tenon_project::Project;

use self::listings::{is_listing, relist, unlist};
use self::regrant::regrant;
use crate::log::UndoRecord;
use crate::plan::{FileChange, Planned};
use crate::rename::{OTHER_STORES, note_unreadable};
use crate::roles::Role;
use crate::runs::{has_definition, has_variable, heirs, unfinished};
use crate::sources::{FileSort, Source, Sources};
use crate::steps::{self, FileStep, RefactorStep};
use crate::usages::{self, DefinitionName, NameUsage, NamedVariable};
use crate::{Mention, Refactoring, Subject, kept};

/// The grant goes first and the file last, so a grant is never left for another definition to find.
pub(crate) async fn definition(
    project: &Project,
    mut sources: Sources,
    kind: Kind,
    name: &str,
    id: &str,
) -> Result<Planned> {
    let (definitions, mut planned) = (project.definitions(), Planned::default());
    let file = sources.require(kind, name)?.file.clone();
    let shares_grant = definitions.other_holder(name, Some(file.as_str())).is_some();
    // A second file of the same name, as `x.json` beside `x.yaml`, takes over the data and the references.
    let has_twin = sources.definitions(kind).filter(|source| source.name() == name).count() > 1;
    let (scope, mut catalog) = (definitions.data_scope(kind, name), Catalog::of_folder(project.root()));
    let aliases = catalog.aliases(&file);
    let usages = if has_twin { Vec::new() } else { usages_of(&sources, kind, name, &aliases, shares_grant)? };
    let mut edits = Vec::new();
    for source in sources.settings() {
        let listings =
            Vec::from_iter(usages.iter().filter(|it| it.source.file == source.file && is_listing(it)));
        let mut text =
            if listings.is_empty() { source.text.clone() } else { unlist(&source.text, &listings)? };
        if scope.is_some() && !shares_grant {
            text = definitions.without_access(&text, name)?.unwrap_or(text);
        }
        if text != source.text {
            planned.edit(&source.file, &source.text, &text);
            edits.push(Source::new(source.file.clone(), text, FileSort::Settings));
        }
    }
    for edited in edits {
        if let Some(source) = sources.all.iter_mut().find(|source| source.file == edited.file) {
            *source = edited;
        }
    }
    if let Some(scope) = scope.filter(|_| !has_twin) {
        let note = "Its key-value data is deleted too.";
        planned.plan.notes.extend(definitions.has_data(&scope).await?.then(|| note.to_owned()));
        planned.plan.notes.extend(sources.has_other_stores().then(|| OTHER_STORES.to_owned()));
        planned.steps.push(RefactorStep::MoveData { from: scope, to: kept::scope(id) });
    }
    let own = sources.require(kind, name)?;
    planned.steps.push(RefactorStep::file(&file, Some(&own.text), None));
    let plan = &mut planned.plan;
    plan.files
        .insert(0, FileChange { file: file.clone(), moved_to: None, is_deleted: true, hunks: Vec::new() });
    plan.notes.extend(own.code_file(&catalog).map(|code| format!("Its source file `{code}` stays.")));

    if !has_twin {
        plan.mentions = dependents(&usages_of(&sources, kind, name, &aliases, shares_grant)?);
    }
    plan.runs = unfinished(project, |pin| has_definition(pin, kind, name)).await?;
    note_unreadable(&sources, plan);
    Ok(planned)
}

/// Where other files name the definition, also by an alias that is not another definition's name.
fn usages_of<'a>(
    sources: &'a Sources,
    kind: Kind,
    name: &str,
    aliases: &[String],
    shares_grant: bool,
) -> Result<Vec<NameUsage<'a>>> {
    let own = sources.require(kind, name)?;
    let mut usages = usages::find(sources, &DefinitionName::of(sources, kind, own, shares_grant));
    for alias in aliases.iter().filter(|alias| !alias.is_empty() && sources.named(kind, alias).is_none()) {
        let found = usages::find(sources, &DefinitionName::bare(kind, alias));
        usages.extend(found.into_iter().filter(|usage| usage.role != Some(Role::Grantee)));
    }
    usages.retain(|usage| usage.source.file != own.file);
    Ok(usages)
}

pub(crate) async fn variable(project: &Project, sources: &Sources, name: &str) -> Result<Planned> {
    let (variables, mut planned) = (project.variables(), Planned::default());
    let stored: Vec<_> = variables.list().await?.into_iter().map(|variable| variable.name).collect();
    let Some(sealed) = variables.sealed(name)? else {
        return Err(refused!(Missing, "no variable {name:.80} is stored"; "{}", suggest(name, &stored)));
    };
    planned.steps.push(RefactorStep::RemoveVariable { name: name.to_owned(), sealed: hex::encode(sealed) });
    let plan = &mut planned.plan;
    plan.mentions = dependents(&usages::find(sources, &NamedVariable(name)));
    let note = |provider| format!("The provider `{provider}` looks for {name}, and no longer finds it.");
    plan.notes.extend(tenon_model::preset_with_key(name).map(note));
    plan.runs = unfinished(project, |pin| has_variable(pin, name)).await?;
    note_unreadable(sources, plan);
    Ok(planned)
}

fn dependents(usages: &[NameUsage]) -> Vec<Mention> {
    let mention =
        |usage: &NameUsage| usage.mention(if usage.is_in_settings() { "still names it" } else { "uses it" });
    let mut mentions: Vec<_> = usages.iter().map(mention).collect();
    mentions.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    mentions
}

/// Refuses if the name has since been given to something else, which must not get the grant or lose its data.
pub(crate) async fn plan_undo(project: &Project, record: &UndoRecord) -> Result<Planned> {
    let (definitions, mut planned) = (project.definitions(), Planned::default());
    let Refactoring::Delete { kind, name } = &record.refactoring else { return Ok(planned) };
    let taken = |what: String| Err(refused!(Conflict, "`{name}` {what}"; "rename or delete that first"));
    let is_guest = matches!(kind, Subject::Definition(Kind::Tool | Kind::Node));
    let gives_access = |text: &Option<String>| {
        text.as_ref().is_some_and(|text| matches!(definitions.without_access(text, name), Ok(Some(_))))
    };
    let revokes =
        |it: &FileStep| is_settings_file(&it.file) && gives_access(&it.before) && !gives_access(&it.after);
    let has_grant =
        is_guest && record.steps.iter().any(|step| matches!(step, RefactorStep::File(it) if revokes(it)));
    if let Some(holder) = definitions.other_holder(name, None).filter(|_| has_grant) {
        return taken(format!("is now the name of {holder}"));
    }
    if has_grant {
        planned.plan.runs = heirs(project, name, Some(record.time_ms)).await?;
        planned.plan.needs_force = !planned.plan.runs.is_empty();
    }
    for step in record.steps.iter().rev() {
        let mut reversed = step.reversed();
        match (step, kind) {
            (RefactorStep::File(FileStep { file, before: Some(before), after: Some(after) }), _) => {
                let present = steps::read(project, file)?;
                if present.as_ref() != Some(after) {
                    let text = regrant(file, name, before, after, present.as_deref().unwrap_or_default())?;
                    reversed =
                        RefactorStep::file(file, present.as_deref(), Some(&relist(before, after, &text)?));
                }
            }
            (RefactorStep::File(_), Subject::Definition(kind)) => {
                if let Some(other) = Catalog::of_folder(project.root()).named(*kind, name) {
                    return taken(format!("is now the name of {other}"));
                }
            }
            (RefactorStep::MoveData { from, .. }, _) if definitions.has_data(from).await? => {
                return Err(refused!(Conflict,
                    "`{name}` has got new key-value data since it was deleted";
                    "create it again, keeping that data, and delete it to set the data aside"
                ));
            }
            (RefactorStep::RemoveVariable { .. }, _)
                if project.variables().list().await?.iter().any(|it| it.name == *name) =>
            {
                return taken("is now the name of another variable".to_owned());
            }
            _ => {}
        }
        planned.steps.push(reversed);
    }
    Ok(planned)
}
