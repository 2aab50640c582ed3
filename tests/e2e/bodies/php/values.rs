//! Values cross a PHP body unchanged, or the crossing fails and says where.

use serde_json::json;

use super::super::values::assert_passes_numbers_on;
use super::{assert_error, call, checks};
use crate::support::Project;

#[test]
fn numbers_pass_on_by_every_route() {
    let code = "use Tenon\\{Host, Http, Kv};
Kv::set('k', [...$data['n']]);
$sent = Http::post($data['url'], $data['n']);
$said = Host::model('Say them', schema: ['type' => 'object']);
$state->set('seen', [$data['n'], $state->get('n'), Kv::get('k'), Host::tool('echo', $data['n']), $sent->json(), $said]);";
    assert_passes_numbers_on(Project::command, "php", code);
}

#[test]
fn each_type_crosses_as_the_manual_says() {
    assert!(checks(&Project::new(&[]), include_str!("values.php.txt"), "{}") > 1000);
}

#[test]
fn objects_that_look_like_lists_come_back_as_objects() {
    let project = Project::new(&[]);
    let input = json!({"a": {}, "b": [], "c": {"0": "x", "1": {}}, "d": ["x"], "e": 1.5});
    let code = "return isset($input['e']) ? $input : ['a' => [1, ['b' => NAN]]];";
    assert_eq!(call(&project, code, &input.to_string(), 0)["result"], input);
    assert_error(&call(&project, code, "{}", 1), "guest_error", &["NAN is not JSON", "`a.1.b`"]);
}
