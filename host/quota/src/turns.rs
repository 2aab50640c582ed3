//! Keeps the reading and linking of one author's definitions to one thread, which serves no requests meanwhile.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use tenon_base::block_in_place;

thread_local! {
    static IS_IN_TURN: Cell<bool> = const { Cell::new(false) };
}

/// A turn lasts for one poll, so work that waits for a compiler or the store holds up no other.
#[derive(Default)]
pub struct Turns(tokio::sync::Mutex<()>);

/// Clears [`IS_IN_TURN`], even after a panic.
struct InTurn;

impl Turns {
    pub async fn run<T>(&self, mut work: Pin<Box<dyn Future<Output = T> + Send + '_>>) -> T {
        // The outer work already takes a turn for each poll.
        if IS_IN_TURN.get() {
            return work.await;
        }
        loop {
            let turn = self.0.lock().await;
            let polled = poll_fn(|context| {
                Poll::Ready(block_in_place(|| {
                    let _in_turn = InTurn::begin();
                    work.as_mut().poll(context)
                }))
            });
            if let Poll::Ready(output) = polled.await {
                return output;
            }
            drop(turn);
            // The work holds this task's waker, so the next poll means that it can go on.
            let mut has_waited = false;
            poll_fn(
                |_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending },
            )
            .await;
        }
    }
}

impl InTurn {
    fn begin() -> Self {
        IS_IN_TURN.set(true);
        Self
    }
}

impl Drop for InTurn {
    fn drop(&mut self) {
        IS_IN_TURN.set(false);
    }
}
