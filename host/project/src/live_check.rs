//! `tenon check --live`: trying each of a project's models with a real request.

use std::time::Instant;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use tenon_base::{Fault, Result};
use tenon_link::ModelUse;
use tenon_model::{Models, Parameters};

use crate::project::Registry;

/// A project with many models should not meet a rate limit just by being checked.
const MAX_AT_ONCE: usize = 8;

/// What happened when one model was tried.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LiveCheck {
    /// The provider's name.
    pub provider: String,
    /// `None` if the provider's table names no model, so that nothing was tried.
    pub model: Option<String>,
    /// The protocol, or `embeddings`. `None` if the provider has no usable address.
    pub protocol: Option<&'static str>,
    /// How long the exchange took.
    pub duration_ms: u64,
    /// What did not fail the check and still needs attention, such as a setting that the model refuses.
    pub warnings: Vec<String>,
    /// The cause and the remedy, if it failed.
    pub error: Option<Fault>,
}

impl Registry<'_> {
    /// Sends a small tool round to each model that the project uses or configures, or one word to
    /// a model for embeddings. It runs none of the project's tools, and stores no run.
    pub async fn probe_models(self) -> Result<Vec<LiveCheck>> {
        let models = self.workspace.config.current()?.models(&self.workspace.egress).clone();
        let checks = distinct(self.project.linker().await?.into_models().await).into_iter();
        Ok(stream::iter(checks).map(|used| try_model(&models, used)).buffered(MAX_AT_ONCE).collect().await)
    }
}

/// One use for each model, key and choice of settings, sorted by name.
fn distinct(uses: Vec<ModelUse>) -> Vec<ModelUse> {
    let mut kept: Vec<ModelUse> = Vec::new();
    for mut used in uses {
        // A limit that suits an agent's own answers may be too low for a tool call.
        used.request.parameters.max_tokens = None;
        let request = &used.request;
        let has_settings =
            request.parameters != Parameters::default() || !request.provider_options.is_empty();
        let covers = |other: &&mut ModelUse| {
            (&other.request.provider, &other.request.model, &other.api_key, other.embeds)
                == (&request.provider, &request.model, &used.api_key, used.embeds)
                && (!has_settings || other.request == *request)
        };
        match kept.iter_mut().find(covers) {
            Some(other) => other.needs_tools |= used.needs_tools,
            None => kept.push(used),
        }
    }
    kept.sort_by_key(|used| (used.request.provider.clone(), used.request.model.clone()));
    kept
}

async fn try_model(models: &Models, used: ModelUse) -> LiveCheck {
    let (request, start) = (used.request, Instant::now());
    let outcome = if request.model.is_empty() {
        Ok(vec![format!("no model was tried; set `default_model` under [providers.{}]", request.provider)])
    } else if used.embeds {
        models.probe_embeddings(&request.provider, &request.model).await.map(|()| Vec::new())
    } else {
        models.probe(&request, used.api_key.as_deref(), used.needs_tools).await
    };
    LiveCheck {
        protocol: if used.embeds { Some("embeddings") } else { models.protocol_name(&request) },
        provider: request.provider,
        model: Some(request.model).filter(|model| !model.is_empty()),
        duration_ms: start.elapsed().as_millis() as u64,
        error: outcome.as_ref().err().cloned(),
        warnings: outcome.unwrap_or_default(),
    }
}
