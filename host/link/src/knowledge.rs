//! A project's knowledge bases, with its providers as their source of embeddings.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tenon_base::{Fault, Owner, fault, lock, message};
use tenon_graph::suggest;
use tenon_knowledge::{Embedder, Hit, KnowledgeBase, KnowledgeSettings, RefreshProgress, Refreshed};
use tenon_model::{Models, TokenUsage};
use tenon_package::Digest;

use super::{OWN_FOLDER, Workspace};
use crate::catalog::visible_entries;
use crate::config::{AuthorPolicy, BundlePermission, Config};
use crate::{Bundled, BundledBase};

const FOLDER: &str = "knowledge";

/// A knowledge base that is open for one search or refresh.
pub struct OpenKnowledgeBase {
    base: KnowledgeBase,
    embedder: Option<ProviderEmbedder>,
}

impl Workspace {
    pub(crate) fn all_knowledge_bases(&self) -> Vec<String> {
        let folder = self.root.join(FOLDER);
        let mut names = visible_entries(&folder);
        names.retain(|name| folder.join(name).is_dir());
        names
    }

    /// The names of the knowledge bases that `referrer` may search.
    pub fn knowledge_bases_for(&self, config: &Config, referrer: Owner) -> Vec<String> {
        let mut names = self.all_knowledge_bases();
        names.retain(|name| config.author_policy.allows_use(referrer, "knowledge", name));
        names
    }

    /// Finds the base with this name or alias. An empty `reference` means the only base.
    pub fn find_knowledge_base(
        &self,
        config: &Config,
        referrer: Owner,
        reference: &str,
    ) -> Result<String, (String, String)> {
        let names = self.knowledge_bases_for(config, referrer);
        let has_alias = |name: &&String| {
            config
                .knowledge
                .get(name.as_str())
                .is_some_and(|base| base.aliases.iter().any(|alias| alias == reference))
        };
        let only = names.first().filter(|_| reference.is_empty() && names.len() == 1);
        if let Some(name) = only
            .or_else(|| names.iter().find(|name| *name == reference))
            .or_else(|| names.iter().find(has_alias))
        {
            return Ok(name.clone());
        }
        Err(match reference {
            _ if names.is_empty() && referrer.is_restricted() => (
                "no knowledge base is open to submitted definitions".to_owned(),
                AuthorPolicy::sharing_help(referrer),
            ),
            _ if names.is_empty() => {
                ("the project has no knowledge base".to_owned(), format!("put documents in {FOLDER}/NAME/"))
            }
            "" => {
                ("the project has several knowledge bases, and none is named".to_owned(), suggest("", &names))
            }
            _ => (format!("there is no knowledge base `{reference}`"), suggest(reference, &names)),
        })
    }

    pub fn open_knowledge_base(&self, config: &Config, name: &str) -> Result<OpenKnowledgeBase, Fault> {
        let settings = config.knowledge.get(name).cloned().unwrap_or_default();
        let index = self.root.join(OWN_FOLDER).join(FOLDER).join(name);
        self.open_base(config, name, settings, self.documents_of(name), index)
    }

    /// Opens a base that came in a bundle. A bundle can use no other base.
    pub fn open_bundled_base(
        &self,
        config: &Config,
        bundle: &Bundled,
        name: &str,
    ) -> Result<OpenKnowledgeBase, Fault> {
        let missing = || fault!(Config, "the bundle has no knowledge base `{name}`");
        let BundledBase { documents, settings } = bundle.contents.bases.get(name).ok_or_else(missing)?;
        if settings
            .embeddings_provider
            .as_ref()
            .is_some_and(|provider| !config.models(&self.egress).is_scripted(provider))
        {
            config.check_bundle_permission(bundle, BundlePermission::Model)?;
        }
        let folder = self.bundled_documents(documents);
        let index = folder.with_file_name(format!(
            "index-{:.16}",
            tenon_base::digest(serde_json::json!(settings).to_string())
        ));
        self.open_base(config, name, settings.clone(), folder, index)
    }

    pub fn documents_of(&self, name: &str) -> PathBuf {
        self.root.join(FOLDER).join(name)
    }

    /// Where a bundle's knowledge base is unpacked.
    pub(crate) fn bundled_documents(&self, documents: &Digest) -> PathBuf {
        self.root.join(OWN_FOLDER).join("bundles").join(documents.hex()).join("documents")
    }

    fn open_base(
        &self,
        config: &Config,
        name: &str,
        mut settings: KnowledgeSettings,
        folder: PathBuf,
        mut index: PathBuf,
    ) -> Result<OpenKnowledgeBase, Fault> {
        if let Some(scratch) = self.isolation.as_ref().and_then(|isolation| isolation.offline_folder.as_ref())
        {
            index = scratch.join(tenon_base::digest(index.as_os_str().as_encoded_bytes()));
            if settings.embeddings_provider.is_some() {
                settings.embeddings_provider = Some("scripted".to_owned());
                settings.embeddings_model = Some("words".to_owned());
            }
        }
        let embedder = settings.embeddings_provider.clone().map(|provider| {
            let models = config.models(&self.egress).clone();
            let model = settings.embeddings_model.as_deref().or(models.default_embedding_model(&provider)).map(str::to_owned);
            let unnamed = message!("`{provider}` has no usual model for embeddings"; "set `embeddings_model` under [knowledge.{name}]");
            let model = model.ok_or_else(|| fault!(Config, unnamed))?;
            Ok(ProviderEmbedder { models, provider, model, usage: Mutex::default() })
        });
        Ok(OpenKnowledgeBase {
            base: KnowledgeBase::new(folder, index, settings),
            embedder: embedder.transpose()?,
        })
    }
}

impl OpenKnowledgeBase {
    pub async fn refresh(
        &self,
        progress: &(dyn Fn(RefreshProgress) + Send + Sync),
    ) -> Result<Refreshed, Fault> {
        self.base.refresh(self.embedder(), progress).await
    }

    pub async fn search(
        &self,
        query: &str,
        top_k: Option<u32>,
        threshold: Option<f64>,
    ) -> Result<Vec<Hit>, Fault> {
        self.base.search(query, top_k.map(|top_k| top_k as usize), threshold, self.embedder()).await
    }

    pub fn base(&self) -> &KnowledgeBase {
        &self.base
    }

    pub fn embeds(&self) -> bool {
        self.embedder.is_some()
    }

    /// The tokens that embeddings have used since the base was opened.
    pub fn usage(&self) -> Option<(String, TokenUsage)> {
        let ProviderEmbedder { provider, model, usage, .. } = self.embedder.as_ref()?;
        lock(usage).map(|usage| (format!("{provider}/{model}"), usage))
    }

    pub fn embedder(&self) -> Option<&dyn Embedder> {
        self.embedder.as_ref().map(|embedder| embedder as &dyn Embedder)
    }
}

struct ProviderEmbedder {
    models: Arc<Models>,
    provider: String,
    model: String,
    usage: Mutex<Option<TokenUsage>>,
}

impl Embedder for ProviderEmbedder {
    fn id(&self) -> String {
        format!("{} {}", self.provider, self.model)
    }

    fn embed<'a>(&'a self, texts: &'a [String]) -> BoxFuture<'a, Result<Vec<Vec<f32>>, Fault>> {
        Box::pin(async move {
            let (vectors, usage) = self.models.embed(&self.provider, &self.model, texts).await?;
            *lock(&self.usage).get_or_insert_default() += usage;
            Ok(vectors)
        })
    }
}
