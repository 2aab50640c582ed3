//! A tenant as a handle of the library's.

use serde_json::{Value, json};
use tenon::{Called, Error, Kind, Project, Refusal, Submittable};

use super::fixture::COUNT;
use crate::agents::fixture::Fixture;

const TOOL: Submittable = Submittable::Definition(Kind::Tool);

const TERMS: &str =
    "accept_submissions = true\n[tenants.a]\nshared = ['count']\nmax_definitions = 2\n[tenants.b]";

async fn call(project: &Project, tool: &str) -> Value {
    match project.tool(tool).await.unwrap().call(json!({})).await.unwrap() {
        Called::Returned(value) => value,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn refusal<T>(result: tenon::Result<T>) -> Refusal {
    match result.err() {
        Some(Error::Refused(refusal, _)) => refusal,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_handle_has_its_own_submissions_and_data_and_none_of_the_operators_powers() {
    let fixture = Fixture::new(&[("tools/count.yaml", COUNT)]);
    fixture.settings(TERMS).flow("id: t, type: tool, data: {tool_ref: count}, next: end");
    let project = Project::open(fixture.project.path()).unwrap();
    let (a, b) = (project.tenant("a").unwrap(), project.tenant("b").unwrap());
    assert_eq!(
        [call(&project, "count").await, call(&project, "count").await, call(&a, "count").await],
        [1, 2, 1]
    );
    assert!(b.tool("count").await.is_err());
    b.submit(TOOL, "count", COUNT.into(), None).await.unwrap();
    assert_eq!([call(&b, "count").await, call(&a, "count").await], [1, 2]);

    let text = std::fs::read_to_string(fixture.project.path().join("workflows/w.yaml")).unwrap();
    let as_if_ours = b.workflow_from("workflows/w.yaml", text).await.unwrap();
    assert_eq!(as_if_ours.run(Default::default()).await.unwrap().state["tool_result"]["result"], 2);
    assert_eq!(
        refusal(a.workflow_in(&fixture.project.path().join("workflows/w.yaml")).await),
        Refusal::Denied
    );
    assert_eq!(refusal(a.guests().export_tool("count").await), Refusal::Denied);
    assert_eq!(refusal(a.store().backup(&fixture.project.path().join("backup")).await), Refusal::Denied);
    assert_eq!([refusal(a.tenant("b")), refusal(project.tenant("c"))], [Refusal::Denied; 2]);

    // As another process would see it.
    let again = Project::open(fixture.project.path()).unwrap();
    assert_eq!(call(&again.tenant("b").unwrap(), "count").await, 3);
    let other_a = again.tenant("a").unwrap();
    a.submit(TOOL, "one", COUNT.into(), None).await.unwrap();
    other_a.submit(TOOL, "two", COUNT.into(), None).await.unwrap();
    assert_eq!(refusal(a.submit(TOOL, "three", COUNT.into(), None).await), Refusal::Quota);
    assert_eq!(a.submissions().list().await.unwrap().len(), 2);

    b.submissions().withdraw(TOOL, "count", None).await.unwrap();
    b.submit(TOOL, "count", COUNT.into(), None).await.unwrap();
    assert_eq!(call(&b, "count").await, 1);
    tokio::join!(project.close(), again.close());
}
