//! The engine's tests, as data.
//!
//! A case gives a workflow, what a loopback server responds, what happens to the run, and what
//! must come of that. Each case runs on a store in memory. Only those with a custom node compile a guest.

/// Makes a test of each case.
macro_rules! cases {
    ($($name:ident: $case:expr,)*) => {
        $(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $name() {
                crate::check::check($case).await;
            }
        )*
    };
}

mod case;
mod check;
mod crashes;
mod guest_branches;
mod host;
mod pauses;
mod replay;
mod retries;
mod server;
