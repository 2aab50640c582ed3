//! Tenon beside its peers, in one run. `scripts/bench` installs the peers and starts this;
//! arguments choose groups of cases. `docs/performance.md` gives the method.

mod agents;
mod apis;
#[path = "../e2e/support/postgres.rs"]
mod cluster;
mod code_mode;
mod commands;
#[path = "../e2e/support/python.rs"]
mod componentize_py;
mod compute;
mod data;
mod fairness;
mod guests;
mod hooks;
mod hostile;
mod languages;
mod measure;
mod packages;
mod php;
mod postgres;
mod prompts;
mod python;
#[path = "../e2e/support/rust.rs"]
mod rust;
mod scale;
mod serve;
mod served;
#[path = "../e2e/support/server.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod server;
mod servers;
mod soak;
mod steps;
mod store;
mod testing;
mod upgrade;
mod waits;

use std::env;

fn main() {
    // `cargo test --all-targets` starts this too, without the flag.
    if env::args().all(|argument| argument != "--bench") {
        return;
    }
    // Rust bodies are compiled in this process too, and the `rustc` on the PATH may lack a wasm target.
    for (name, value) in rust::variables() {
        #[allow(unsafe_code, reason = "no other thread runs yet")]
        unsafe {
            env::set_var(name, value)
        };
    }
    let wanted: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let groups: [(&str, fn()); _] = [
        ("guests", guests::all),
        ("steps", steps::all),
        ("posts", steps::posts),
        ("compute", compute::all),
        ("data", data::all),
        ("commands", commands::all),
        ("testing", testing::all),
        ("store", store::all),
        ("agents", agents::all),
        ("code", code_mode::all),
        ("fairness", fairness::all),
        ("serve", serve::all),
        ("hooks", hooks::all),
        ("apis", apis::all),
        ("languages", languages::all),
        ("packages", packages::all),
        ("python", python::all),
        ("php", php::all),
        ("postgres", postgres::all),
        ("cluster", servers::all),
        ("upgrade", upgrade::all),
    ];
    println!("| Work | Tenon | Compared with | Ratio | Target | Met |\n|---|---|---|---|---|---|");
    for (_, measure) in
        groups.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        measure();
    }
    // These take long or have a table of their own, so they run only when named.
    let extras: [(&str, fn()); _] =
        [("soak", soak::all), ("scale", scale::all), ("prompts", prompts::all), ("waits", waits::all)];
    extras.iter().filter(|(name, _)| wanted.iter().any(|wanted| wanted == name)).for_each(|(_, run)| run());
}
