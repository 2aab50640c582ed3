//! A store of each released format still opens whole. The files are never written again.

use crate::support::{Project, assert_has};

const TICKET: &str = "body: state.set('last', await kv.get('last'))";

/// The backup holds a finished run and a paused one of a node that counts in `kv` and then asks,
/// and one turn of a chat. The project has none of their definitions.
#[test]
fn format_1_opens_and_its_runs_go_on() {
    let project = Project::new(&[("nodes/ticket.yaml", TICKET)]);
    project.write("backup", include_bytes!("format-1.tenon")).tenon(&["runs", "restore", "backup"]).expect(0);

    assert_eq!(project.json(0, &["runs", "list"]).as_array().unwrap().len(), 3);
    assert_eq!(project.json(0, &["replay", "done"])["reply"], "1: first");
    assert_eq!(project.json(0, &["resume", "paused", "second"])["reply"], "2: second");
    assert_has(project.tenon(&["transcript", "talk"]).expect(0).stdout, &["hello there"]);
    assert_eq!(project.json(0, &["node", "call", "ticket"])["state"]["last"], 2);
}
