//! Runs that wait for events, deadlines and timers.

mod deadlines;
mod events;
mod sleepers;

use crate::agents::fixture::flow;
use crate::support::Project;

/// Waits for the event `paid` whose key is the message, and replies with its data.
pub const ORDER: (&str, &str) = (
    "workflows/order.yaml",
    "nodes:
  - {id: start, type: start, next: wait}
  - {id: wait, type: wait, data: {event: paid, key: '{{input}}'}, next: end}
  - {id: end, type: stop, data: {reply: 'got {{event}}'}}",
);

/// A project with the workflow `order`, and these nodes as the workflow `w`.
fn project(nodes: &str, files: &[(&str, &str)]) -> Project {
    let workflow = flow(nodes);
    Project::new(&[&[ORDER, ("workflows/w.yaml", &workflow)], files].concat())
}
