//! The methods of [`Project`] that most programs need. The long ones are implemented by the groups.

use std::path::Path;

use futures_util::FutureExt;
use serde_json::json;
use tenon_base::{Error, Problem, Result, refused};
use tenon_journal::{History, Outcome, Purpose, Trace};
use tenon_knowledge::{Hit, Refreshed};
use tenon_link::{Catalog, Kind, Linker, OWN_FOLDER, Submittable, read_text};
use tenon_store::{Pruned, RunFilter, RunSummary, Status};

use crate::internals::{answer_token, chat_name};
use crate::{
    AddOptions, Exported, InstalledPlugin, PluginReport, Project, Proposal, Replayed, Resume, Submission,
    Tool, Workflow,
};

impl Project {
    /// Every problem in the project. Bodies are compiled, and none is run.
    pub async fn check(&self) -> Vec<Problem> {
        match self.linker().await {
            Ok(linker) => [linker.check_everything().await, self.bundles().check().boxed().await].concat(),
            Err(error) => {
                let mut problems = Linker::without_settings(self.workspace()).check_everything().await;
                // Without the settings, every need would look unmet, and whatever they add would look missing.
                problems.retain(|problem| problem.is_error() && !problem.help.contains("tenon.toml"));
                if error.problems().is_empty() {
                    problems.push(Problem::in_file(OWN_FOLDER, &error, "submissions were not checked"));
                }
                error.problems().iter().cloned().chain(problems).collect()
            }
        }
    }

    /// The workflow with this name or alias, or else the bundle with this name in `tenon.toml`.
    pub async fn workflow(&self, name: &str) -> Result<Workflow> {
        let mut linker = self.linker().await?;
        if let Some(named) = self.workspace().named_bundle(Kind::Workflow, name) {
            return self.bundles().open_named(Kind::Workflow, &named).boxed().await;
        }
        let found = linker.catalog.find(Kind::Workflow, name, &[]).map(Some);
        let found =
            found.map_err(|unresolved| self.workspace().with_bundle_names(Kind::Workflow, unresolved));
        let file = linker.require(found)?;
        self.link(linker, &file).await
    }

    /// The workflow in a file, which need not be in the project. It uses the project's definitions.
    pub async fn workflow_in(&self, path: &Path) -> Result<Workflow> {
        self.check_operator("run a file")?;
        let unreadable =
            |cause| Problem::in_file(&path.display().to_string(), cause, "give a readable file in UTF-8");
        let (text, whole_path) =
            read_text(path).and_then(|text| Ok((text, path.canonicalize()?))).map_err(unreadable)?;
        let file = whole_path.strip_prefix(self.root()).unwrap_or(&whole_path);
        self.workflow_from(&file.to_string_lossy(), text).await
    }

    /// The workflow that `text` defines. `file` names the workflow, and its extension says whether the
    /// text is JSON.
    pub async fn workflow_from(&self, file: &str, text: String) -> Result<Workflow> {
        let mut linker = self.linker().await?;
        linker.catalog.add(file, text);
        self.link(linker, file).await
    }

    /// An agent, as a workflow of one step whose reply is its answer. Each run is one turn; give
    /// them the same [`Input::thread`](crate::Input::thread) for it to remember. Tokens are streamed
    /// to the listener.
    pub async fn agent(&self, name: &str) -> Result<Workflow> {
        let mut linker = self.linker().await?;
        if let Some(named) = self.workspace().named_bundle(Kind::Agent, name) {
            return self.bundles().open_named(Kind::Agent, &named).boxed().await;
        }
        let found = linker.agent_file(name).map(Some);
        let found = found.map_err(|unresolved| self.workspace().with_bundle_names(Kind::Agent, unresolved));
        let file = linker.require(found)?;
        let name = Catalog::name_of(&file);
        let node =
            json!({ "type": "agent", "data": { "agent_ref": name, "stream": true, "output_key": "reply" } });
        self.guests().wrap(linker, &chat_name(name), node, &["default", "rejected"]).await
    }

    /// One page of runs, newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<RunSummary>> {
        if let Some(run_id) = &filter.after {
            self.journals().summary(run_id).await?;
        }
        Ok(self.workspace().store.list(filter).await?)
    }

    /// A run's status, with its result or its open pauses.
    pub async fn outcome(&self, run_id: &str) -> Result<Outcome> {
        let status = self.journals().summary(run_id).await?.status;
        let read = self
            .environment()
            .read_journal(run_id, 1, |batches| Ok(History::read(batches, Purpose::Resume)?.outcome(run_id)));
        Ok(Outcome { status, ..read.await?.0 })
    }

    /// Everything that a run has done.
    pub async fn trace(&self, run_id: &str) -> Result<Trace> {
        let status = self.journals().summary(run_id).await?.status;
        Ok(self
            .environment()
            .read_journal(run_id, 2, |batches| Trace::read(run_id, status, batches))
            .await?
            .0)
    }

    /// Deletes the runs that match, and frees their space and that of all data without an owner. If the
    /// filter names no status, only runs that completed or were cancelled go,
    /// since the others can still be resumed.
    pub async fn prune(&self, mut filter: RunFilter) -> Result<Pruned> {
        if filter.statuses.is_empty() {
            filter.statuses = vec![Status::Completed, Status::Cancelled];
        }
        let pruning = self.store().pruning(vec![filter]);
        let pruned = self.shared.backend.maintenance()?.prune_tenants(vec![pruning]).await?;
        self.journals().sweep().await?;
        Ok(pruned)
    }

    /// The tool with this ref.
    pub async fn tool(&self, reference: &str) -> Result<Tool> {
        self.guests().tool(reference).await
    }

    /// The best chunks for a query, after indexing what has changed, and the report of that indexing.
    pub async fn search(
        &self,
        base: &str,
        query: &str,
        top_k: Option<u32>,
        threshold: Option<f64>,
    ) -> Result<(Vec<Hit>, Refreshed)> {
        let (base, refreshed) = self.knowledge().refreshed_base(base).await?;
        Ok((base.search(query, top_k, threshold).await.map_err(Error::of_provider_work)?, refreshed))
    }

    /// Answers a pause, or continues a run that was interrupted or has failed. If another process is
    /// advancing the run, that process gets the answer, and this call waits for the run to stop.
    pub async fn resume(&self, run_id: &str, resume: Resume) -> Result<Outcome> {
        let token = answer_token(&resume);
        self.resumer().resume(run_id, resume, token, true, &|| true).await
    }

    /// Moves unfinished runs to the present definitions, each in one commit, and names those that do not fit.
    /// Runs and pauses keep their ids, and nothing is sent. Other processes may use the store meanwhile.
    pub async fn upgrade(&self, upgrade: &crate::Upgrade) -> Result<crate::UpgradeReport> {
        crate::upgrade::upgrade(self, upgrade).boxed().await
    }

    /// Stops a run for good, also while another process is advancing it.
    pub async fn cancel(&self, run_id: &str) -> Result<Outcome> {
        self.resumer().cancel(run_id).await
    }

    /// Runs a run again from its journal. Nothing is sent, and nothing is stored. With `latest`,
    /// the definitions are those of the project as it is now.
    pub async fn replay(&self, run_id: &str, latest: bool) -> Result<Replayed> {
        self.replays().run(run_id, latest).await
    }

    /// Starts a new run that has the steps of `run_id` before number `step`, and runs the rest again,
    /// effects included. The new run reads the thread as it was then, and does not change the thread.
    pub async fn fork(&self, run_id: &str, step: u64, latest: bool) -> Result<Outcome> {
        self.replays().fork(run_id, step, latest).await
    }

    /// Checks and compiles an untrusted definition or component, stores it in place of any submission with
    /// that name, and returns it with
    /// its warnings. Nothing changes if it has an error, or if `version` is not that of what it replaces.
    ///
    /// Submitting needs `accept_submissions`. A submission never gets the grants of the project's own code.
    pub async fn submit(
        &self,
        kind: Submittable,
        name: &str,
        content: Vec<u8>,
        version: Option<&str>,
    ) -> Result<(Submission, Vec<Problem>)> {
        self.submissions().submit(kind, name, content, version).await
    }

    /// Exports a workflow as a bundle, with every definition, component and knowledge base that it can
    /// reach. The bundle holds no secret and no grant.
    pub async fn export_workflow(&self, name: &str) -> Result<Exported> {
        self.bundles().export(unbundled(self.workflow(name).await?, name)?).await
    }

    /// Exports an agent, as [`Project::export_workflow`] does a workflow. Each run of the bundle is one turn.
    pub async fn export_agent(&self, name: &str) -> Result<Exported> {
        self.bundles().export(unbundled(self.agent(name).await?, name)?).await
    }

    /// The workflow or agent in a bundle. It compiles no source, and uses none of the project's
    /// definitions, grants or key-value data.
    pub async fn bundle(&self, path: &Path) -> Result<Workflow> {
        self.bundles().open(path).await
    }

    /// The plugins in `tenon.toml`. None is fetched or loaded.
    pub fn plugins(&self) -> Result<Vec<InstalledPlugin>> {
        self.installer().list()
    }

    /// Fetches the plugin at a file, a URL or an OCI reference.
    pub async fn propose_plugin(&self, source: &str, options: &AddOptions) -> Result<Proposal> {
        self.installer().propose(source, options).await
    }

    /// Fetches an installed plugin again, from its source or from a new one.
    pub async fn propose_update(&self, name: &str, source: Option<&str>) -> Result<Proposal> {
        self.installer().propose_update(name, source).await
    }

    /// Describes the installed plugin of this name, or else the one at this source.
    pub async fn inspect_plugin(&self, name_or_source: &str) -> Result<PluginReport> {
        self.installer().inspect(name_or_source).await
    }

    /// Removes a plugin with its grant, its limits and the credentials that were stored for it.
    /// Returns warnings. Runs that have begun keep the component.
    pub async fn remove_plugin(&self, name: &str) -> Result<Vec<String>> {
        self.installer().remove(name).await
    }
}

fn unbundled(workflow: Workflow, name: &str) -> Result<Workflow> {
    match workflow.program.pin.bundle {
        Some(_) => Err(refused!(Invalid, "`{name}` is a bundle already"; "copy its file")),
        None => Ok(workflow),
    }
}
