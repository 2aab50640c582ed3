//! A provider charges for a call that is cut short, and reports no usage. Its tenant is charged an estimate, since
//! cancelling each call near its end would otherwise escape every quota of spending.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenon_base::FaultKind;
use tenon_model::{CompletionError, Delta, Models, OnToken, Request, Response};
use tenon_quota::Ledger;

/// Charges the ledger as it is dropped, if it still has one.
struct UnfinishedCall<'a> {
    ledger: Option<&'a Arc<Ledger>>,
    models: &'a Models,
    request: &'a Request,
    streamed_bytes: &'a AtomicUsize,
}

/// Does what [`Models::complete`] does. The caller counts any usage that the result reports.
pub(super) async fn complete(
    ledger: Option<&Arc<Ledger>>,
    models: &Models,
    request: &Request,
    api_key: Option<&str>,
    on_token: Option<OnToken<'_>>,
) -> Result<Response, CompletionError> {
    let streamed_bytes = &AtomicUsize::new(0);
    let count = |delta: Delta| {
        let (Delta::Text(text) | Delta::Reasoning(text)) = delta;
        streamed_bytes.fetch_add(text.len(), Ordering::Relaxed);
        if let Some(emit) = on_token {
            emit(delta);
        }
    };
    let mut call = UnfinishedCall { ledger, models, request, streamed_bytes };
    let completed = models.complete(request, api_key, on_token.map(|_| &count as OnToken)).await;
    let is_cut_short = completed.as_ref().is_err_and(|CompletionError { fault, usage, .. }| {
        usage.is_none() && (fault.kind == FaultKind::Timeout || streamed_bytes.load(Ordering::Relaxed) > 0)
    });
    call.ledger.take_if(|_| !is_cut_short);
    completed
}

impl Drop for UnfinishedCall<'_> {
    fn drop(&mut self) {
        if let Some(ledger) = self.ledger {
            let usage = self.models.estimate_usage(self.request, self.streamed_bytes.load(Ordering::Relaxed));
            ledger.add(usage.total_tokens(), usage.cost);
        }
    }
}
