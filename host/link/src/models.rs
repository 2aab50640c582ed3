//! The models that a project names, and what `tenon check` says of them.

use std::collections::HashSet;
use std::sync::Arc;

use tenon_base::Problem;
use tenon_model::Request;

use super::linker::unresolved;
use super::{Agent, Kind, Linker};
use crate::config::{FILE, key_of};

/// An agent's file or a node that asks a model.
pub(super) struct AgentUse {
    pub agent: Arc<Agent>,
    pub file: String,
    /// A JSON pointer to the node; `None` for an agent's file.
    pub node: Option<String>,
}

/// One model, and how the project uses it.
#[derive(Clone, Default)]
pub struct ModelUse {
    /// The provider, the model and the settings. The model is empty if a provider's table names none.
    pub request: Request,
    pub api_key: Option<String>,
    pub needs_tools: bool,
    pub embeds: bool,
    /// The index of the agent that uses the model, and the field that names it. `None` means that `tenon.toml`
    /// names it.
    named_by: Option<(usize, &'static str)>,
    /// Whether an agent or a node calls the model, so that a key is needed.
    is_asked: bool,
}

impl ModelUse {
    fn of(provider: &str, model: &str) -> Self {
        let request =
            Request { provider: provider.to_owned(), model: model.to_owned(), ..Request::default() };
        Self { request, ..Self::default() }
    }
}

impl Linker<'_> {
    /// Links every agent and workflow, to find the models that the project uses or configures.
    pub async fn into_models(mut self) -> Vec<ModelUse> {
        for kind in [Kind::Agent, Kind::Workflow] {
            for file in self.catalog.files(kind).iter() {
                self.link_one(kind, file).await;
            }
        }
        self.link_pending().await;
        self.models()
    }

    /// Warns of missing keys, of retired models, and of models whose cost `max_cost` cannot count.
    pub(super) fn check_models(&mut self) {
        let (config, egress) = (self.config.clone(), &self.project.egress);
        let (models, today) =
            (config.models(egress), jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date());
        let is_operator = !self.project.caller().is_restricted();
        let in_settings = |(message, help)| Problem::in_file(FILE, message, help);

        // A definition's own choice has been reported at its line.
        let mut settings = self.agent_uses.iter().map(|used| &used.agent.settings);
        if settings.any(|own| own.provider.is_none() && own.model.is_none() && own.api_key.is_none()) {
            self.problems
                .extend(config.choose_model(egress, None, None).err().map(unresolved).map(in_settings));
        }

        let mut warned = HashSet::new();
        for ModelUse { request: Request { provider, model, .. }, api_key, named_by, is_asked, .. } in
            self.models()
        {
            if is_asked && api_key.is_none() {
                let missing = models.missing_key(&provider).map(unresolved).map(in_settings);
                self.problems.extend(missing.map(Problem::into_warning));
            }
            // Agents' files come first, so a node is not blamed for the model of the agent that it runs.
            let used = named_by.map(|(index, field)| (&self.agent_uses[index], field));
            let name = used.map(|(used, _)| used.agent.name.clone());
            if model.is_empty()
                || (used.is_none() && !is_operator)
                || !warned.insert((name, provider.clone(), model.clone()))
            {
                continue;
            }
            let is_unpriced =
                is_operator && config.max_spending().1.is_some() && !models.has_price(&provider, &model);
            let unpriced = is_unpriced.then(|| {
                let message = format!("`{provider}/{model}` has no known price, so `max_cost` fails a run that uses it");
                let help = format!(
                    "set `prices.{} = {{ prompt_per_1k = …, completion_per_1k = … }}` under [providers.{}] in {FILE}",
                    key_of(&model),
                    key_of(&provider)
                );
                (message, help)
            });
            for (message, help) in models.retirement(&provider, &model, today).into_iter().chain(unpriced) {
                let place = used.and_then(|(used, field)| {
                    Some((self.catalog.document(&used.file).ok()?, used.node.as_deref().unwrap_or(field)))
                });
                let problem = match place {
                    Some((document, pointer)) => document.problem(pointer, message, help),
                    None => in_settings((message, help)),
                };
                self.problems.push(problem.into_warning());
            }
        }
    }

    fn models(&self) -> Vec<ModelUse> {
        let mut uses: Vec<_> = (0..self.agent_uses.len()).flat_map(|index| self.models_of(index)).collect();
        uses.extend(self.configured_models());
        let models = self.config.models(&self.project.egress);
        for provider in self.config.providers.keys().map(|name| name.get_ref()) {
            if !uses.iter().any(|used| used.request.provider == *provider) {
                uses.push(ModelUse::of(provider, models.default_model(provider).unwrap_or_default()));
            }
        }
        uses.retain(|used| !models.is_scripted(&used.request.provider));
        uses
    }

    /// An agent's own model, its fallbacks and its summarizer.
    fn models_of(&self, index: usize) -> Vec<ModelUse> {
        let agent = &self.agent_uses[index].agent;
        let (settings, memory) = (&agent.settings, &agent.settings.memory);
        let written = agent.request();
        let own_provider = self.choose(&written.provider, &written.model).map(|own| own.request.provider);
        let ask = |provider: &str, model: &str, field: Option<&'static str>| {
            let mut used = self.choose(provider, model)?;
            // A key and options belong to the agent's own provider.
            if own_provider.as_ref() == Some(&used.request.provider) {
                used.api_key = settings.api_key.as_ref().map(|key| key.name.clone());
                used.request.provider_options = written.provider_options.clone();
            }
            Some(ModelUse { named_by: field.map(|field| (index, field)), is_asked: true, ..used })
        };

        let own = ask(&written.provider, &written.model, settings.model.as_ref().map(|_| "/model"));
        let fallbacks = settings.fallback.iter().flatten();
        let fallbacks = fallbacks.filter_map(|other| ask(&other.provider, &other.model, Some("/fallback")));
        let mut uses: Vec<_> = own.into_iter().chain(fallbacks).collect();
        for used in &mut uses {
            used.request.parameters = written.parameters;
            used.needs_tools = !agent.offers.is_empty();
        }

        let ((provider, model), field) = match (&memory.summarizer_provider, &memory.summarizer_model) {
            (None, None) if memory.summarizes == Some(true) => (self.config.summarizer(), None),
            (provider, model) => {
                ((provider.clone().unwrap_or_default(), model.clone().unwrap_or_default()), Some("/memory"))
            }
        };
        if !provider.is_empty() || !model.is_empty() {
            uses.extend(ask(if provider.is_empty() { &written.provider } else { &provider }, &model, field));
        }
        uses
    }

    /// The models that `tenon.toml` names, whether or not a definition asks them.
    fn configured_models(&self) -> Vec<ModelUse> {
        let config = &self.config;
        let models = config.models(&self.project.egress);
        let mut named = Vec::new();
        if config.names_a_model() || config.grants.values().any(|grant| grant.allows_model()) {
            named.push(("", ""));
        }
        let (provider, model) = config.summarizer();
        named.extend((!provider.is_empty() || !model.is_empty()).then_some((&*provider, &*model)));
        for (name, provider) in &config.providers {
            let listed = provider.default_model.iter().chain(&provider.models);
            named.extend(listed.map(|model| (name.get_ref().as_str(), model.as_str())));
        }
        let allowed =
            config.tenants.values().chain([&config.author_policy]).flat_map(|policy| &policy.models);
        named.extend(allowed.filter_map(|entry| entry.split_once('/')).filter(|(_, model)| *model != "*"));

        let embedding = config.knowledge.values().filter_map(|settings| {
            let provider = settings.embeddings_provider.as_deref()?;
            let model = settings.embeddings_model.as_deref().or(models.default_embedding_model(provider))?;
            Some(ModelUse { embeds: true, ..ModelUse::of(provider, model) })
        });
        named
            .into_iter()
            .filter_map(|(provider, model)| self.choose(provider, model))
            .chain(embedding)
            .collect()
    }

    /// Fills in the defaults for empty names. A pair that is not allowed is reported elsewhere.
    fn choose(&self, provider: &str, model: &str) -> Option<ModelUse> {
        let (provider, model) =
            self.config.choose_model(&self.project.egress, Some(provider), Some(model)).ok()?;
        Some(ModelUse::of(&provider, &model))
    }
}
