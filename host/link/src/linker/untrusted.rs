//! Decides which plugins, servers and agents an untrusted author may use. The catalog decides this for files.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tenon_access::SecretText;
use tenon_base::{Owner, Problem, QualifiedName, Result};
use tenon_graph::{AgentSettings, Document, Webhook};

use super::{Linker, Unresolved};
use crate::component::{Component, Identity};
use crate::config::is_settings_file;
use crate::config::{AuthorPolicy, ConfigView};
use crate::{Agent, COMPONENTS, Submittable, Wasm};

impl Linker<'_> {
    /// Links one submission, and returns its warnings.
    pub async fn check_submitted(mut self, kind: Submittable, name: &str) -> Result<Vec<Problem>> {
        self.set_referrer(self.project.submitter());
        match kind {
            Submittable::Component => drop(self.plugin(name).await),
            Submittable::Definition(kind) => {
                let file = self.catalog.named(kind, name).expect("the snapshot has the submission");
                self.link_one(kind, &file).await;
                self.submitting = Some(file);
            }
        }
        self.link_pending().await;
        self.check().map(|()| self.problems)
    }

    /// The plugins and submitted components that the referrer can name.
    pub fn plugin_names(&self) -> BTreeSet<String> {
        self.plugin_keys().map(|key| key.plain().to_owned()).collect()
    }

    /// Finds whose plugin `name` means. As with files, the referrer's own comes first.
    pub fn plugin_key(&self, name: &str) -> Option<QualifiedName> {
        let keys = self.plugin_keys().filter(|key| key.plain() == name);
        keys.max_by_key(|key| key.owner() == self.catalog.referrer)
    }

    /// Loads a plugin. Returns `None` if the plugin is broken, or if the referrer can name no such plugin.
    pub fn plugin<'call>(&'call mut self, name: &'call str) -> BoxFuture<'call, Option<Arc<Component>>> {
        Box::pin(async move {
            let key = self.plugin_key(name)?;
            if !self.components.contains_key(key.as_str()) {
                let component = match key.is_restricted() {
                    true => self.load_submitted(&key).boxed().await,
                    false => self.load_installed(name).boxed().await,
                };
                self.components.insert(key.to_string(), component);
            }
            self.components[key.as_str()].clone()
        })
    }

    fn plugin_keys(&self) -> impl Iterator<Item = QualifiedName> {
        let may_use =
            |key: &QualifiedName| key.is_restricted() || self.check_shared("plugin", key.as_str()).is_ok();
        let submitted =
            self.catalog.snapshot().list(COMPONENTS).map(|(name, _)| self.project.submitter().qualify(name));
        self.installed_names().into_iter().map(QualifiedName::parse).filter(may_use).chain(submitted)
    }

    async fn load_submitted(&mut self, key: &QualifiedName) -> Option<Arc<Component>> {
        let name = key.plain();
        let file = key.owner().file(&format!("{COMPONENTS}/{name}.wasm"));
        if self.config.signature_policy(key.as_str()).is_required {
            let help = "ask the operator to install it as a plugin";
            self.problems.push(Problem::in_file(
                &file,
                "`require_signatures` is on, and a submission has none",
                help,
            ));
            return None;
        }
        self.catalog.count_memory(&file, || 0).map_err(|problem| self.problems.push(*problem)).ok()?;
        let (digest, wasm) = match &self.pinned {
            Some(pin) => {
                (pin.plugins[key.as_str()].clone(), pin.components[&pin.plugins[key.as_str()]].clone())
            }
            None => {
                let item = self.catalog.snapshot().get(COMPONENTS, name)?;
                (item.digest.clone(), Wasm::Bytes(item.bytes.clone()))
            }
        };
        let (project, identity) = (self.project, Identity::own(key.clone()));
        let loading = project.components.plugin(identity, &digest, None, wasm.read(&digest, &*project.store));
        let loaded = loading.await.map_err(|fault| {
            let (cause, remedy) = (fault.message.cause(), fault.message.remedy_or("build it again"));
            self.problems.push(Problem::in_file(&file, format!("cannot load it: {cause}"), remedy));
            self.has_compile_error = true;
        });
        let component = loaded.ok()?;
        let counted = self.catalog.count_memory(&file, || component.schema_bytes());
        counted.map_err(|problem| self.problems.push(*problem)).ok()?;
        self.pin.plugins.insert(key.to_string(), digest.clone());
        self.pin.components.insert(digest, wasm);
        self.follow_grant(&component, |message, help| Problem::in_file(&file, message, help));
        Some(component)
    }

    /// Resolves refs as `owner` from now on. Returns the previous referrer, for the caller to restore.
    pub(crate) fn set_referrer(&mut self, owner: Owner) -> Owner {
        std::mem::replace(&mut self.catalog.referrer, owner)
    }

    /// Refuses `KIND:NAME` unless the referrer may use it.
    pub(super) fn check_shared(&self, kind: &str, name: &str) -> Result<(), Unresolved> {
        let referrer = self.catalog.referrer;
        if self.config.author_policy.allows_use(referrer, kind, name) {
            return Ok(());
        }
        Err((
            format!("`{kind}:{name}` is not open to submitted definitions"),
            AuthorPolicy::sharing_help(referrer),
        ))
    }

    /// Refuses the tools of an MCP server or an API that are not shared. Either is shared whole or tool by
    /// tool, and empty `tools` means all.
    pub(super) fn check_shared_members(
        &self,
        kind: &str,
        name: &str,
        tools: &[impl AsRef<str>],
    ) -> Result<(), Unresolved> {
        match self.check_shared(kind, name) {
            Err(_) if !tools.is_empty() => tools
                .iter()
                .try_for_each(|tool| self.check_shared(kind, &format!("{name}:{}", tool.as_ref()))),
            whole => whole,
        }
    }

    /// Checks an untrusted author's `settings` before they override the settings of `agent`.
    pub(super) fn check_overlay(&mut self, agent: &mut Agent, settings: &AgentSettings, document: &Document) {
        let author = Owner::of_file(document.file());
        if !author.is_restricted() {
            return;
        }
        if let Some(key) = &settings.api_key {
            let help = "remove `api_key`, and use a model that the operator shares";
            self.problems.push(document.problem(&key.pointer, "a submitted definition holds no key", help));
        }
        let loosens_approval = agent.settings.approval.is_some() && settings.approval.is_some();
        if agent.owner != author && (loosens_approval || settings.instructions.is_some()) {
            let message =
                format!("the shared agent `{}` keeps its own instructions and approvals", agent.name);
            let help = "remove `instructions` and `require_tool_approval` from the node";
            self.problems.push(document.problem("", message, help));
        }
        // Forcing a call would get round the instructions that say when to make it.
        if let Some(choice) = settings.tool_choice.as_ref().filter(|_| agent.owner != author) {
            let message = format!("the shared agent `{}` chooses its own tools", agent.name);
            self.problems.push(document.problem(
                &choice.pointer,
                message,
                "remove `tool_choice` from the node",
            ));
        }
        if let Some(setting) = settings.code_mode.as_ref().filter(|_| agent.owner != author) {
            let message = format!("the shared agent `{}` keeps its own `code_mode`", agent.name);
            self.problems.push(document.problem(&setting.pointer, message, "remove it from the node"));
        }
        let memory = &settings.memory;
        let models = [&settings.model, &memory.summarizer_provider, &memory.summarizer_model];
        if settings.provider.is_some()
            || settings.fallback.is_some()
            || models.iter().any(|model| model.is_some())
        {
            agent.owner = author;
        }
    }

    pub(super) fn check_no_credentials(&mut self, webhook: &Webhook, document: &Document) {
        let is_credential = |(name, value): &&(String, String)| {
            let is_template = |text: &SecretText| text.is_literal() && value.contains('{');
            value.parse::<SecretText>().is_ok_and(|text| text.is_credential(name) && !is_template(&text))
        };
        if Owner::of_file(document.file()).is_restricted()
            && let Some((name, _)) = webhook.headers.iter().find(is_credential)
        {
            let message = format!(
                "the header {name} names or may hold a credential, which no submitted definition may"
            );
            self.problems.push(document.problem("/config/headers", message, "add it in the tool's grant"));
        }
        // An address reads the operator's variables, and a run's trace would show them to the author.
        if Owner::of_file(document.file()).is_restricted() && webhook.url.contains("{{") {
            let message = "the address names a variable, which no submitted definition may";
            self.problems.push(document.problem("/config/url", message, "write the address in full"));
        }
    }

    /// Hides the problems of `tenon.toml` from a tenant, since they may quote the file or name what is not
    /// shared.
    pub(super) fn hide_settings_from_tenants(&mut self) {
        if self.project.caller().is_restricted() {
            self.problems.retain(|problem| problem.is_error() || !is_settings_file(&problem.file));
            let of_settings = self.problems.iter_mut().filter(|problem| is_settings_file(&problem.file));
            of_settings.for_each(|problem| *problem = ConfigView::hidden_problem());
        }
    }
}
