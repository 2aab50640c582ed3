//! `find_tools`, over GitHub's whole API.

use serde_json::json;

use super::{coding, program};
use crate::agents::fixture::{Fixture, text};
use crate::support::{assert_has, repository};

const SPEC: &str = "tests/apis/node_modules/@octokit/openapi/generated/api.github.com.json";

#[test]
fn a_large_api_is_searched_with_and_without_code_mode() {
    let fixture = Fixture::new(&[]);
    fixture
        .settings(&format!("[apis.github]\nspec = {}\nbase_url = '$SHOP'", json!(repository().join(SPEC))));
    let find = r#"call find_tools {"query":"list repository issues"}"#;
    let call = r#"call issues_list-for-repo {"owner":"a","repo":"b"}"#;
    fixture.agent("tools: ['api:github']").run(0, find);
    let prompts = fixture.prompts();
    assert_eq!(prompts[0].tool_names(), ["find_tools"]);
    assert_has(prompts[0].tool("find_tools")["description"].clone(), &[" of github"]);
    assert_eq!(prompts[1].tool_names().len(), 6);
    assert_has(
        prompts[1].results()[0],
        &[r#"[{"name":"issues/list-for-repo","description":"List repository issues"}"#],
    );
    let call = call.replace("issues_list-for-repo", prompts[1].tool_names()[1]);
    let run = fixture.run(0, &format!("{find}\n\n{call}"));
    assert_eq!(run["reply"], "done 1");
    fixture.assert_replays(&run);

    let code = program("return tools.issues_list_for_repo({owner: 'a', repo: 'b'})");
    let run = fixture.agent("code_mode: true, tools: ['api:github']").run(0, &format!("{find}\n\n{code}"));
    assert_eq!((text(&run["reply"]), &*fixture.shop.requests()[1].path), ("done 2", "/repos/a/b/issues"));
    let prompt = fixture.last_prompt();
    assert_eq!(prompt.tool_names(), ["find_tools", "run_code"]);
    assert_has(prompt.texts("tool")[0], &["issues_list_for_repo(args: {", "title: string"]);
}

#[test]
fn an_agent_may_choose_whatever_its_size() {
    let fixture = coding("tools: [double, refund], find_tools: true");
    fixture.run(0, "call find_tools {\"query\":\"pay money\"}\n\ncall find_tools {\"query\":\"zebra\"}");
    assert_eq!(fixture.last_prompt().tool_names(), ["find_tools", "refund"]);
    assert_has(fixture.last_prompt().results()[0], &["No tool matches"]);

    let many = (0..130)
        .map(|n| format!("{{ref: refund, parameters: {{order: o{n}}}}}"))
        .collect::<Vec<_>>()
        .join(",");
    for (setting, count) in [("", 1), ("find_tools: false", 130)] {
        fixture.agent(&format!("tools: [{many}], {setting}")).run(0, "Hello");
        assert_eq!(fixture.last_prompt().tool_names().len(), count);
    }
}
