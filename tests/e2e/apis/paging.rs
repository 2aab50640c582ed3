//! Following `Link` headers from page to page.

use serde_json::json;

use super::{call, sent, table};
use crate::agents::fixture::{Fixture, text};
use crate::support::{Response, assert_has};

const PAGED: &str = "openapi: 3.1.0
paths:
  /shops/{shop}/orders:
    get:
      operationId: list
      parameters:
        - {name: shop, in: path, schema: {type: string}}
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: page, in: query, schema: {type: integer}}
        - {name: after, in: query, schema: {type: string}}";
const READ_ALL: &str = "body: |
  const all = [];
  for (let next = { shop: 'a', tag: ['x', 'y'] }, body; next; all.push(...body)) {
    ({ next, body } = await host.tool('api:shop:list', next));
  }
  return all;";

/// A shop that answers a request whose path ends in the first of a pair with the second as its `Link`.
fn linking(links: &'static [(&str, &str)], keys: &str) -> Fixture {
    let files = [("shop.yaml", PAGED), ("tools/all.yaml", READ_ALL)];
    let fixture = Fixture::with_servers(
        &files,
        |_| unreachable!("no model is asked"),
        move |request| {
            let page = links.iter().position(|(end, _)| request.path.ends_with(end)).unwrap();
            Some(Response {
                headers: vec![("link", links[page].1.to_owned())],
                ..Response::ok(json!([page]))
            })
        },
    );
    fixture.settings(&table(&format!("{keys}\n[grants.all]\ntools = ['api:shop']")));
    fixture
}

#[test]
fn the_next_page_takes_only_declared_parameters_from_its_link() {
    let links = &[
        (
            "tag=y",
            r#"<?page=9>; rel="last", </admin?page=2&after=7&tag=x&tag=y&sudo=1>; title="a, b"; rel="next""#,
        ),
        ("after=7", "<?page=3&after=a,b%26c#end>; REL=next"),
        ("%26c", r#"<?page=2>; rel="prev first""#),
    ];
    let fixture = linking(links, "paged = ['*']");
    assert_eq!(fixture.project.json(0, &["tool", "call", "all"])["result"], json!([0, 1, 2]));
    let queries = ["", "&page=2&after=7", "&page=3&after=a%2Cb%26c"];
    assert_eq!(sent(&fixture), queries.map(|query| format!("GET /v2/shops/a/orders?tag=x&tag=y{query}")));
    assert_eq!(
        call(&linking(links, ""), 0, "list", json!({"shop": "a", "tag": ["y"]}))["result"],
        json!([0])
    );
}

#[test]
fn a_links_parameters_need_no_quotes() {
    let links = &[
        ("tag=y", "<?page=9>; rel=http://a.test/r?x=1, <?page=2>; type=application/json; rel=next"),
        ("page=2", "<?page=1>; rel=prev; type=application/json"),
        ("page=3", "<?page=1>; rel=prev <?page=4>; rel=next"),
    ];
    let fixture = linking(links, "paged = ['*']");
    assert_eq!(fixture.project.json(0, &["tool", "call", "all"])["result"], json!([0, 1]));
    let without_comma = call(&fixture, 1, "list", json!({"shop": "a", "page": 3}));
    assert_has(text(&without_comma["error"]["message"]), &["`Link` header is not valid"]);
}

#[test]
fn a_link_that_cannot_be_followed_is_not_taken_for_the_last_page() {
    let fixture =
        linking(&[("page=1", "<?page=1&cursor=b>; rel=next"), ("page=2", "next page")], "paged = ['list']");
    for (page, said) in [(1, "declare its parameter"), (2, "`Link` header is not valid")] {
        assert_has(
            text(&call(&fixture, 1, "list", json!({"shop": "a", "page": page}))["error"]["message"]),
            &[said],
        );
    }
}
