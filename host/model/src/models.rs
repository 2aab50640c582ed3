//! All of a project's providers, behind one set of calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use tenon_access::Egress;
use tenon_base::{Fault, fault};

use crate::completion::Completion;
use crate::provider::{PRESETS, Provider};
use crate::settings::KnownRestrictions;
use crate::{
    CompletionError, Parameters, Price, ProviderConfig, Request, Response, TokenUsage,
    check_provider_options, scripted,
};

/// Takes each piece of a reply as it arrives.
pub type OnToken<'a> = &'a (dyn Fn(Delta<'_>) + Send + Sync);

/// A piece of a streamed reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    /// A piece of [`Response::text`].
    Text(&'a str),
    /// A piece of [`Response::reasoning`].
    Reasoning(&'a str),
}

/// The built-in providers and the configured ones.
#[derive(Debug)]
pub struct Models {
    providers: BTreeMap<String, Provider>,
    egress: Arc<Egress>,
    known_restrictions: KnownRestrictions,
}

impl Models {
    /// Does no I/O. Keys and addresses are read at each call.
    pub fn new(mut providers: BTreeMap<String, ProviderConfig>, egress: Arc<Egress>) -> Self {
        for preset in PRESETS {
            providers.entry(preset.name.to_owned()).or_default();
        }
        let providers =
            providers.into_iter().map(|(name, config)| (name.clone(), Provider::new(name, config)));
        Self { providers: providers.collect(), egress, known_restrictions: KnownRestrictions::default() }
    }

    /// Whether the provider exists and allows the model, as far as one can tell offline.
    pub fn check(&self, provider: &str, model: &str) -> Result<(), Fault> {
        self.provider(provider)?.check_model(model)
    }

    /// Whether the provider's table makes sense. It need not name a model, since each caller may.
    pub fn check_settings(&self, provider: &str) -> Result<(), Fault> {
        let provider = self.provider(provider)?;
        crate::check_provider_options(&provider.config.provider_options)?;
        provider.default_model().map_or(Ok(()), |model| provider.check_model(model))
    }

    /// Why a call with no key of its own could not be sent now: a missing key, or a bad address.
    pub fn missing_key(&self, provider: &str) -> Option<Fault> {
        let provider =
            self.provider(provider).ok().filter(|provider| provider.preset().protocol.is_some())?;
        provider.endpoint(&self.egress).err()
    }

    /// The provider's `default_model`, or else the first of its `models`, or else the built-in one.
    pub fn default_model(&self, provider: &str) -> Option<&str> {
        self.providers.get(provider)?.default_model()
    }

    /// The built-in choice of a model for [`Self::embed`].
    pub fn default_embedding_model(&self, provider: &str) -> Option<&str> {
        self.providers.get(provider)?.default_embedding_model()
    }

    /// Whether this provider only plays a script, and so sends and spends nothing.
    pub fn is_scripted(&self, provider: &str) -> bool {
        self.provider(provider).is_ok_and(|provider| provider.preset().protocol.is_none())
    }

    /// Whether the cost of a call to this model can be counted.
    pub fn has_price(&self, provider: &str, model: &str) -> bool {
        self.is_scripted(provider)
            || self.providers.get(provider).is_some_and(|provider| provider.price(model).is_some())
    }

    /// A guess at what a call has used, if it was cut short after `reply_bytes` of its reply.
    pub fn estimate_usage(&self, request: &Request, reply_bytes: usize) -> TokenUsage {
        let price = self.provider(&request.provider).ok().and_then(|provider| provider.price(&request.model));
        let usage =
            TokenUsage { prompt_tokens: request.tokens() as u64, ..TokenUsage::estimate(0, reply_bytes) };
        Price::charge(price, usage)
    }

    /// A warning and its remedy, if the vendor has retired the model by `today` or soon will.
    pub fn retirement(&self, provider: &str, model: &str, today: Date) -> Option<(String, String)> {
        self.providers.get(provider)?.retirement(self.egress.secrets(), model, today)
    }

    /// The name of the protocol that a request would be sent in, if it can be sent.
    pub fn protocol_name(&self, request: &Request) -> Option<&'static str> {
        self.providers.get(&request.provider)?.protocol_name(self.egress.secrets(), request)
    }

    /// The tokens that a prompt may take and still leave room for the reply, if the model's window is known.
    pub fn prompt_capacity(&self, provider: &str, model: &str, parameters: &Parameters) -> Option<usize> {
        Some(parameters.prompt_capacity(self.providers.get(provider)?.window(model)?))
    }

    /// Asks a model, as a stream if there is an `on_token`.
    ///
    /// `api_key` replaces the provider's key. It may be a reference to a secret, so it must come
    /// from the project's own files. A refusal or a length stop is `Ok`: see [`Response::fault`].
    pub async fn complete(
        &self,
        request: &Request,
        api_key: Option<&str>,
        on_token: Option<OnToken<'_>>,
    ) -> Result<Response, CompletionError> {
        let provider = self.provider(&request.provider)?;
        provider.check_model(&request.model)?;
        request.parameters.check()?;
        check_provider_options(&request.provider_options)?;
        let price = provider.price(&request.model);
        if provider.preset().protocol.is_none() {
            return Ok(scripted::complete(&provider.config.replies, request, price, on_token)?);
        }
        let (endpoint, protocol) = provider.route(&self.egress, api_key, request)?;
        let completion = Completion {
            endpoint,
            protocol,
            request,
            on_token,
            options: &provider.config.provider_options,
            caches_prompts: provider.config.prompt_caching != Some(false),
            window: provider.window(&request.model),
            known_restrictions: &self.known_restrictions,
            billed: Default::default(),
        };
        completion.run(provider.abilities(&request.model), price).await
    }

    /// One vector for each text, in order, however many there are.
    pub async fn embed(
        &self,
        provider: &str,
        model: &str,
        texts: &[String],
    ) -> Result<(Vec<Vec<f32>>, TokenUsage), Fault> {
        let provider = self.provider(provider)?;
        let (preset, price) = (provider.preset(), provider.price(model));
        if preset.protocol.is_none() {
            return Ok(scripted::embed(texts, price));
        }
        let embedder = preset.embedder.ok_or_else(|| {
            fault!(Config,
                "the provider `{}` has no embeddings", provider.name;
                "use one that has, such as `openai`, `gemini` or `ollama`"
            )
        })?;
        embedder
            .embed(&provider.endpoint(&self.egress)?, model, texts, preset.embedding_batch_bytes, price)
            .await
    }

    fn provider(&self, name: &str) -> Result<&Provider, Fault> {
        let provider = self.providers.get(name).ok_or_else(|| {
            let known = self.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            fault!(Config,
                "there is no provider `{name}`"; "use one of {known}, or add [providers.{name}] to tenon.toml"
            )
        })?;
        provider.check_settings().map(|()| provider)
    }
}
