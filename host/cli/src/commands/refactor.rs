//! `rename`, `delete` and `undo`.

use serde_json::json;
use tenon::refactor::{Plan, Refactoring, Refactorings, Subject, Terms};
use tenon::{Kind, Result};
use tenon_base::refused;

use super::CommandContext;
use crate::args::{DeleteArgs, NamedKind, RenameArgs, ReviewArgs, UndoArgs};
use crate::{Exit, input, view};

const MAX_RUNS_SHOWN: usize = 10;

impl CommandContext {
    pub(super) async fn rename(&self, arguments: RenameArgs) -> Result<Exit> {
        let RenameArgs { kind, name, to, handle, force, review } = arguments;
        let refactoring = match (kind, handle) {
            (_, None) => Refactoring::Rename { kind: subject(kind), name, to },
            (NamedKind::Node, Some(handle)) => Refactoring::RenameHandle { node: name, name: handle, to },
            _ => return Err(refused!(Invalid, "only a custom node has handles"; "leave out --handle")),
        };
        self.refactor(refactoring, review, Terms { force, ..Terms::default() }).await
    }

    pub(super) async fn delete(&self, DeleteArgs { kind, name, erase, review }: DeleteArgs) -> Result<Exit> {
        self.refactor(
            Refactoring::Delete { kind: subject(kind), name },
            review,
            Terms { erase, ..Terms::default() },
        )
        .await
    }

    pub(super) async fn undo(&self, UndoArgs { id, list, forget, force, .. }: UndoArgs) -> Result<Exit> {
        let refactorings = Refactorings::of(&self.project)?;
        Box::pin(refactorings.forget_expired()).await;
        if list {
            return Ok(self.list(
                &refactorings.history()?,
                ["ID", "TIME", "WHAT"],
                "Nothing to undo.",
                |it| {
                    let what =
                        format!("{}{}", it.summary, if it.is_interrupted { " (cut short)" } else { "" });
                    [it.id.clone(), view::local_time(it.time_ms * 1000), what]
                },
            ));
        }
        let (verb, applied) = match forget {
            true => ("Forgotten", refactorings.forget(id, force).await?),
            false => ("Undone", refactorings.undo(id, force).await?),
        };
        let text = format!("{verb}: {}.", applied.summary);
        self.done(json!({ "ok": true, "id": applied.id, "summary": applied.summary }), text)
    }

    async fn refactor(&self, refactoring: Refactoring, review: ReviewArgs, terms: Terms) -> Result<Exit> {
        let refactorings = Refactorings::of(&self.project)?;
        let plan = refactorings.plan(&refactoring).await?;
        let (is_deletion, tenon) = (matches!(refactoring, Refactoring::Delete { .. }), &self.tenon);
        if !self.is_json {
            view::print_text(&describe(&plan, is_deletion));
        }
        if review.dry_run {
            return self.done(json!({ "ok": true, "plan": plan }), "Nothing has changed.");
        }
        if plan.needs_force && !terms.force {
            return Err(refused!(Conflict,
                "{} would go on with the wrong settings or data", view::count(plan.runs.len(), "unfinished run");
                "let them finish or cancel them, or pass --force and then run `{tenon} runs upgrade`, which moves only the runs that fit"
            ));
        }
        if !review.yes {
            if self.is_json || !input::is_interactive() {
                return Err(refused!(Invalid, "nothing has changed"; "pass --yes to apply the plan"));
            }
            let question = if terms.erase { "Delete this for good? [y/N] " } else { "Apply this? [y/N] " };
            let answer = input::line(question).await.unwrap_or_default();
            if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
                view::note("Nothing has changed.");
                return Ok(Exit::Failed);
            }
        }
        let text = match is_deletion {
            _ if terms.erase => "Done. It cannot be undone.".to_owned(),
            true => format!(
                "Done. A copy is kept for 30 days: `{tenon} undo` brings it back, and `{tenon} undo --forget` erases it."
            ),
            false => format!("Done. `{tenon} undo` takes it back."),
        };
        let applied =
            refactorings.apply(refactoring, Terms { version: Some(plan.version.clone()), ..terms }).await?;
        self.done(json!({ "ok": true, "id": applied.id, "plan": plan }), text)
    }
}

fn subject(kind: NamedKind) -> Subject {
    Subject::Definition(match kind {
        NamedKind::Workflow => Kind::Workflow,
        NamedKind::Agent => Kind::Agent,
        NamedKind::Tool => Kind::Tool,
        NamedKind::Node => Kind::Node,
        NamedKind::Schema => Kind::Schema,
        NamedKind::Variable => return Subject::Variable,
    })
}

fn describe(plan: &Plan, is_deletion: bool) -> String {
    let mut parts = vec![vec![plan.summary.clone()]];
    for change in &plan.files {
        let mut lines = vec![match &change.moved_to {
            Some(file) => format!("{} becomes {file}", change.file),
            None if change.is_deleted => format!("{} is deleted", change.file),
            None => change.file.clone(),
        }];
        for hunk in &change.hunks {
            for (mark, changed) in [('-', &hunk.removed), ('+', &hunk.added)] {
                lines.extend(
                    (hunk.line..).zip(changed).map(|(number, line)| format!("{number:5} {mark} {line}")),
                );
            }
        }
        parts.push(lines);
    }
    let mut list = |heading: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            parts.push([heading.to_owned()].into_iter().chain(lines).collect());
        }
    };
    let mentions =
        plan.mentions.iter().map(|it| format!("  {}:{} ({}): {}", it.file, it.line, it.reason, it.text));
    list(
        if is_deletion { "These depend on it:" } else { "These are not changed, so check them:" },
        mentions.collect(),
    );
    let runs = plan.runs.iter().take(MAX_RUNS_SHOWN).map(|run| {
        let tenant = run.tenant.as_ref().map(|name| format!(", of the tenant {name}")).unwrap_or_default();
        format!("  {} ({}{tenant})", run.run_id, run.workflow)
    });
    list(
        &format!("The name is in the definitions of {}:", view::count(plan.runs.len(), "unfinished run")),
        runs.collect(),
    );
    parts.push(plan.notes.clone());
    parts
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n"))
        .collect::<Vec<_>>()
        .join("\n\n")
}
