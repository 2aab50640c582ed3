//! Submissions, tenants, quotas and fairness.

mod fairness;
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
