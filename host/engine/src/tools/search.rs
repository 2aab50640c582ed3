//! Searching a knowledge base, as an effect.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenon_access::Reply;
use tenon_journal::{EffectClass, EffectKind, EventKind};
use tenon_knowledge::{Hit, RefreshProgress, Skipped};
use tenon_link::OpenKnowledgeBase;

use crate::call::Call;
use crate::{Stop, unreadable};

pub(crate) const CHUNK_SEPARATOR: &str = "\n\n---\n\n";

#[derive(Serialize, Deserialize)]
struct Searched {
    hits: Vec<Hit>,
    skipped: Vec<Skipped>,
}

impl Call {
    /// Indexes the documents that have changed, and then searches the base.
    pub(crate) async fn search(
        self: &Arc<Self>,
        name: &str,
        query: &str,
        top_k: Option<u32>,
        threshold: Option<f64>,
    ) -> Result<Vec<Hit>, Stop> {
        let (visit, run) = (self.visit(), &self.visit().run);
        let begun = self.begin(
            EffectKind::Search,
            EffectClass::Read,
            &json!({ "base": name, "query": query, "top_k": top_k, "threshold": threshold }),
        )?;
        let open = || {
            let config = run.current_config()?;
            let base = run.environment.open_knowledge_base(&config, run.bundle(), name)?;
            if base.embeds() { run.check_spending(&config).map(|()| base) } else { Ok(base) }
        };
        let search = |base: OpenKnowledgeBase| async move {
            let report = |RefreshProgress { done, total, .. }| {
                visit.emit(|| EventKind::Indexing { knowledge_base_id: name.into(), done, total })
            };
            let searched = async {
                if let Some(mocked) = run.mocks().and_then(|mocks| mocks.search(name, query)) {
                    return Ok(Searched { hits: mocked?, skipped: Vec::new() });
                }
                Ok(Searched {
                    skipped: base.refresh(&report).await?.skipped,
                    hits: base.search(query, top_k, threshold).await?,
                })
            }
            .await;
            base.usage().into_iter().for_each(|(model, usage)| visit.spend(model, usage));
            searched.map(|searched| Reply::Value(json!(searched)))
        };
        let Searched { hits, skipped } =
            Searched::deserialize(begun.external(open, search).await??.into_value()).map_err(unreadable)?;
        for Skipped { file, reason } in skipped {
            visit.warn(format!("knowledge/{name}/{file} was not searched: {reason}"))?;
        }
        Ok(hits)
    }
}

/// The hits as text for a prompt, each under the name of its source.
pub(crate) fn context_of(hits: &[Hit]) -> String {
    let cited = |hit: &Hit| match hit.page {
        Some(page) => format!("[{}, page {page}]\n{}", hit.source_name, hit.content),
        None => format!("[{}]\n{}", hit.source_name, hit.content),
    };
    hits.iter().map(cited).collect::<Vec<_>>().join(CHUNK_SEPARATOR)
}
