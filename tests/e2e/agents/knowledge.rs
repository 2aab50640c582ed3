//! Knowledge bases, through the `rag` node, `rag` tools and `tenon kb`.

use std::fs;

use serde_json::{Value, json};

use super::fixture::{Fixture, assert_fields, column, events_named};
use crate::support::{Response, assert_has};

const DOCUMENTS: [(&str, &str); 3] = [
    ("knowledge/faq/returns.md", "# Returns\n\nReturns take ten days."),
    ("knowledge/faq/more/shipping.html", "<p>Shipping takes two <b>days</b>.</p><script>returns</script>"),
    ("knowledge/faq/hours.txt", "We open at nine."),
];

fn sources(fixture: &Fixture, query: &str) -> Value {
    column(&fixture.project.json(0, &["kb", "search", query]), "source_name")
}

#[test]
fn a_rag_node_writes_its_hits_with_their_sources() {
    let fixture = Fixture::new(&DOCUMENTS);
    fixture.flow("id: r, type: rag, next: end");
    let events = fixture.project.tenon(&["run", "w", "returns days", "--events"]).expect(0).json_lines();
    let query = json!({"query": "returns days", "knowledge_base_id": "faq", "chunk_count": 2});
    assert_fields(&events_named(&events, "rag_query")[0], query.clone());
    assert_fields(
        events_named(&events, "indexing").as_array().unwrap().last().unwrap(),
        json!({"done": 3, "total": 3}),
    );
    let found = &events.last().unwrap()["outcome"]["state"]["rag_context"];
    assert_fields(found, query);
    assert_eq!(found["top_score"], found["results"][0]["score"]);
    assert_eq!(
        found["context"],
        "[returns.md]\n# Returns\n\nReturns take ten days.\n\n---\n\n[more/shipping.html]\nShipping takes two days."
    );
    for (fields, count) in [("top_k: 1", 1), ("threshold: 0.99", 0), ("query: '{{other}}'", 1)] {
        fixture.flow(&format!("id: r, type: rag, data: {{{fields}}}, next: end"));
        let run = fixture.run_with(0, "returns days", json!({"other": "open"}));
        assert_eq!(run["state"]["rag_context"]["chunk_count"], count, "{fields}");
    }
}

#[test]
fn the_index_follows_the_files() {
    let fixture = Fixture::new(&DOCUMENTS);
    assert_fields(&fixture.project.json(0, &["kb", "index"]), json!({"faq.documents": 3, "faq.changed": 3}));
    assert_eq!(fixture.project.json(0, &["kb", "index", "faq"])["faq"]["changed"], 0);
    fixture
        .write("knowledge/faq/hours.txt", "We open at noon.")
        .write("knowledge/faq/new.md", "Lunch is at noon.");
    fs::remove_file(fixture.project.path().join(DOCUMENTS[0].0)).unwrap();
    assert_eq!(sources(&fixture, "open noon"), json!(["hours.txt", "new.md"]));
    assert_eq!(sources(&fixture, "nine returns"), json!([]));

    fixture.write("knowledge/faq/broken.pdf", "%PDF-1.7");
    let searched = fixture.project.tenon(&["kb", "search", "faq", "lunch"]).expect(0);
    assert_has(searched.stdout, &["new.md", "Lunch is at noon."]);
    assert_has(searched.stderr, &["broken.pdf"]);
    let run = fixture.flow("id: r, type: rag, next: end").run(0, "lunch");
    assert_has(run["warnings"][0]["message"].clone(), &["broken.pdf"]);
}

#[test]
fn a_base_is_found_by_name_or_alias_and_never_guessed_among_several() {
    let fixture = Fixture::new(&[]);
    let search = |fields: &str, code| {
        fixture.flow(&format!("id: r, type: rag, data: {{{fields}}}, next: end"));
        fixture.project.tenon(&["run", "w", "days"]).expect(code).stderr
    };
    assert_has(search("", 2), &["knowledge/NAME/"]);
    fixture.write("knowledge/faq/a.md", "Ten days.").write("knowledge/staff/b.md", "Thirty days.");
    fixture.settings("[knowledge.staff]\naliases = ['3']");
    assert_has(search("", 2), &["`faq`", "`staff`"]);
    assert_has(search("knowledge_base_id: '../agents'", 2), &["no knowledge base"]);
    search("knowledge_base_id: 3", 0);
    assert_eq!(fixture.run(0, "days")["state"]["rag_context"]["results"][0]["source_name"], "b.md");
    assert_has(fixture.project.tenon(&["kb", "search", "days"]).expect(2).stderr, &["`faq`", "`staff`"]);
}

#[test]
fn a_rag_tool_gives_the_model_cited_text() {
    let fixture = Fixture::new(&DOCUMENTS);
    fixture
        .write("tools/faq.yaml", "type: rag\nconfig: {tool_name: search_faq, top_k: 1}")
        .agent("tools: [faq]");
    fixture.run(0, "call search_faq {\"query\":\"shipping days\"}\ncall search_faq {\"query\":\"zebra\"}");
    let prompt = fixture.last_prompt();
    assert_eq!(prompt.parameter_names("search_faq"), ["query"]);
    assert_eq!(prompt.results()[0], "[more/shipping.html]\nShipping takes two days.");
    assert_has(prompt.results()[1], &["Nothing"]);
}

#[test]
fn scripted_embeddings_raise_the_score_and_count_as_usage() {
    let fixture = Fixture::new(&DOCUMENTS);
    let by_keyword = fixture.flow("id: r, type: rag, next: end").run(0, "we open at ten");
    let hybrid = fixture
        .settings("[knowledge.faq]\nembeddings_provider = 'scripted'\nembeddings_model = 'any'")
        .run(0, "we open at ten");
    let score = |run: &Value| run["state"]["rag_context"]["top_score"].as_f64().unwrap();
    assert!(score(&hybrid) > score(&by_keyword), "{hybrid}");
    assert!(hybrid["usage"]["prompt_tokens"].as_u64().unwrap() > 10, "{hybrid}");
}

#[test]
fn with_embeddings_a_search_goes_by_meaning_and_pays_once_for_a_text() {
    let fixture = Fixture::with_model(&DOCUMENTS, |request| {
        let embed = |(index, text): (usize, &Value)| {
            let is_about_mail =
                ["Shipping", "parcel"].iter().any(|word| text.as_str().unwrap().contains(word));
            json!({"index": index, "embedding": if is_about_mail { [1.0, 0.0] } else { [0.0, 1.0] }})
        };
        let data: Value = request.0["input"].as_array().unwrap().iter().enumerate().map(embed).collect();
        Response::ok(json!({"data": data, "usage": {"prompt_tokens": 10}}))
    });
    assert_eq!(sources(&fixture, "parcel"), json!([]));
    fixture.settings("[knowledge.faq]\nembeddings_provider = 'openai'\nthreshold = 0.5");
    assert_eq!(sources(&fixture, "parcel"), json!(["more/shipping.html"]));
    let run = fixture.flow("id: r, type: rag, next: end").run(0, "parcel");
    let embedded: Vec<_> =
        fixture.prompts().iter().map(|request| request.0["input"].as_array().unwrap().len()).collect();
    assert_eq!((embedded, &run["usage"]["total_tokens"]), (vec![3, 1, 1], &json!(10)));
    fixture.assert_replays(&run);
}
