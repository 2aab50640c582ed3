//! The `crypto` import. Work that is not instant leaves the async threads, and queues fairly for a processor.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use tenon_crypto::{Cost, CryptoRequest};
use wasmtime::Result;

use crate::bindings::crypto;
use crate::instance_state::InstanceState;
use crate::{FairSemaphore, PROCESSORS, PermitLimits};

const MAX_REQUEST_BYTES: usize = 1024;

/// Short and long operations queue apart, so that a signature never waits for the hashing of a password.
static SHORT: LazyLock<Arc<FairSemaphore>> = LazyLock::new(Arc::default);
static LONG: LazyLock<Arc<FairSemaphore>> = LazyLock::new(Arc::default);

type Outputs = tenon_crypto::Result<Vec<Vec<u8>>>;

/// Tells the operation when the guest stops waiting for it, as at the guest's deadline.
#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl crypto::Host for InstanceState {
    async fn run(&mut self, request: String, inputs: Vec<Vec<u8>>) -> Result<Outputs> {
        if request.len() > MAX_REQUEST_BYTES {
            return Ok(Err(format!("a request may have at most {MAX_REQUEST_BYTES} bytes")));
        }
        let request: CryptoRequest = match serde_json::from_str(&request) {
            Ok(request) => request,
            Err(error) => return Ok(Err(format!("the operation or its options are not valid: {error}"))),
        };
        let queue = match request.cost(&inputs) {
            Cost::Instant => return Ok(perform(&request, &inputs, &AtomicBool::new(false))),
            Cost::Short => &SHORT,
            Cost::Long => &LONG,
        };
        let (tenant, memory_bytes) = (self.usage.limits.share.tenant, request.memory_bytes());
        self.usage.reserve(memory_bytes)?;
        let permit =
            queue.acquire(PermitLimits { tenant, per_tenant: *PROCESSORS, total: 2 * *PROCESSORS }).await;
        let cancel = CancelOnDrop::default();
        let is_cancelled = cancel.0.clone();
        let outputs = tokio::task::spawn_blocking(move || {
            // The thread keeps the permit, so guests that time out cannot pile up work behind them.
            let _permit = permit;
            perform(&request, &inputs, &is_cancelled)
        })
        .await?;
        self.usage.release(memory_bytes);
        Ok(outputs)
    }
}

/// The libraries get keys and states that a guest made up, and a panic of theirs must fail only that guest.
fn perform(request: &CryptoRequest, inputs: &[Vec<u8>], is_cancelled: &AtomicBool) -> Outputs {
    catch_unwind(AssertUnwindSafe(|| request.run(inputs, is_cancelled)))
        .unwrap_or_else(|_| Err("the operation failed on these inputs".into()))
}
