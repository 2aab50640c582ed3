//! Submissions, tenants, quotas and fairness.

mod fairness;
mod formerly_accepted;
mod grants;
mod library;
mod memory;
mod operating;
mod processor;
mod quotas;
mod refs;
mod rig;
mod routes;
mod schemas;
mod shortages;
mod submissions;
