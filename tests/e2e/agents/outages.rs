//! A provider that fails outside a run is not the caller's mistake.

use serde_json::json;

use super::fixture::Fixture;
use super::model::error;
use crate::serve::fixture::Served;
use crate::support::assert_has;

#[test]
fn a_search_reports_its_provider_s_failure_as_that() {
    let outages = [(Some(503), "model", 502), (None, "network", 502), (Some(401), "config", 500)];
    for (answer, kind, status) in outages {
        let fixture = Fixture::with_servers(
            &[("knowledge/faq/hours.txt", "We open at nine.")],
            |prompt| prompt.obey(),
            move |_| answer.map(|status| error(status, "failed", "Not now")),
        );
        fixture.settings(
            "[knowledge.faq]\nembeddings_provider = 'vectors'\nembeddings_model = 'm'
             [providers.vectors]\nbase_url = '$SHOP'\nmax_retries = 0",
        );
        for command in [&["kb", "search", "open"][..], &["kb", "index"]] {
            let failed = fixture.project.json(1, command);
            assert_eq!(failed["error"]["kind"], kind);
            assert_has(failed["error"]["message"].clone(), &["the provider `vectors`"]);
        }
        let served = Served::start(&fixture.project, &[]);
        let failed = served.post(status, "/api/knowledge/faq/search", json!({"query": "open"}));
        assert_eq!(failed["error"]["kind"], kind);
    }
}
