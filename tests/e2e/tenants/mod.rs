//! Submissions, tenants, quotas and fairness.

mod cpu;
mod data;
mod fairness;
pub mod fixture;
mod formerly_accepted;
mod grants;
mod library;
mod memory;
mod memory_shortage;
mod operating;
mod over_time;
mod quotas;
mod refs;
mod routes;
mod schemas;
mod submissions;
