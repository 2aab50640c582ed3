//! Tool classes, node executors and hooks.

use serde_json::json;

use super::{LEAD, call, problems};
use crate::agents::fixture::{Fixture, assert_fields};
use crate::support::{Project, assert_has};

const PLAN: [(&str, &str); 2] = [
    ("tools/plan.yaml", "source: LookupPlanTool.php"),
    ("tools/LookupPlanTool.php", include_str!("LookupPlanTool.php")),
];
const HOOK: &str = r"<?php
namespace App\Hooks;
final class Enrich {
    public function __invoke(\NeuronAI\Workflow\WorkflowState $state): array {
        if ($state->has('writes')) $state->set('seen', true);
        return ['hello' => $state->get('input'), 'other' => $state->get('absent', 'none')];
    }
}";

#[test]
fn a_tool_class_describes_itself_and_is_found_by_its_name() {
    let fixture = Fixture::new(&PLAN);
    fixture.agent(r"tools: ['class:App\Neuron\Tools\LookupPlanTool']");
    assert_eq!(problems(&fixture.project, 0), "");
    let run = fixture.run_with(0, r#"call lookup_plan {"seats":2}"#, json!({"account": {"id": 68}}));
    assert_eq!(run["reply"], "[1.25,null,68,true,false]");
    assert_fields(
        fixture.last_prompt().tool("lookup_plan"),
        json!({
            "description": "Prices a plan",
            "parameters.required": ["seats"],
            "parameters.properties.rate": {"type": "number", "description": "Each"},
        }),
    );

    fixture.write("tools/plan.yaml", "source: LookupPlanTool.php\ndescription: Ours").run(0, "Hello");
    assert_eq!(fixture.last_prompt().tool("lookup_plan")["description"], "Ours");
}

#[test]
fn a_class_as_windows_saves_it_keeps_its_lines() {
    let project = Project::new(&PLAN);
    project.write(PLAN[1].0, format!("\u{feff}{}?>\r\n", PLAN[1].1.replace('\n', "\r\n")));
    let failed = call(&project, 1, "plan", json!({"seats": 0}));
    assert_has(failed["error"]["message"].clone(), &["tools/LookupPlanTool.php:33:", "Division by zero"]);
    project.write(PLAN[1].0, PLAN[1].1.replace("return [", "return [["));
    assert_has(problems(&project, 2), &["tools/LookupPlanTool.php:26: "]);
}

#[test]
fn a_file_that_prepares_for_its_class_is_still_that_class() {
    let tool = r"#!/usr/bin/env php
<?php
namespace App;
use NeuronAI\Tools\{PropertyType, Tool, ToolProperty};
\define('UNIT', 'kg');
date_default_timezone_set('Asia/Tokyo');
if (! function_exists('App\twice')) {
    function twice($n) { return 2 * $n; }
}
class Weigh extends Tool {
    public function __construct() { parent::__construct('weigh', 'Weighs', [new ToolProperty('n', PropertyType::NUMBER)]); }
    public function __invoke($n) { return twice($n) . UNIT . date(' T'); }
}";
    let project = Project::new(&[("tools/t.yaml", "source: Weigh.php"), ("tools/Weigh.php", tool)]);
    let called = call(&project, 0, "t", json!({"n": 9_007_199_254_740_993_u64}));
    assert_eq!(called["result"], "18014398509481986kg JST");
    project.write("tools/Weigh.php", tool.replace("'Weighs'", "date('Y')"));
    assert_has(problems(&project, 2), &["used the clock", "a tool's constructor"]);
}

#[test]
fn a_tool_gets_objects_and_the_classes_beside_it() {
    let tool = r"<?php
namespace App\Tools;
use App\Values\Address;
use NeuronAI\Tools\{ArrayProperty, ObjectProperty, PropertyType, ToolProperty};
class Ship extends Base {
    public function __construct(private \App\Services\Rates $rates) { parent::__construct('ship', 'Ships'); }
    protected function properties(): array {
        return [
            new ArrayProperty('stops', 'Where', true, new ObjectProperty('stop', class: Address::class)),
            new ToolProperty('speed', PropertyType::STRING, enum: ['slow', 'fast']),
        ];
    }
    public function __invoke(array $stops, string $speed) { return [$stops[0]->city, $stops[0]->floor, $stops[0]::class, $this->rates->of($speed)]; }
}";
    let project = Project::new(&[
        LEAD[2],
        ("tools/ship.yaml", "source: Ship.php"),
        ("tools/Ship.php", tool),
        ("tools/Base.php", r"<?php namespace App\Tools; abstract class Base extends \NeuronAI\Tools\Tool {}"),
        (
            "tools/Rates.php",
            r"<?php namespace App\Services; class Rates { function of($s) { return strlen($s); } }",
        ),
    ]);
    let called = call(&project, 0, "ship", json!({"stops": [{"city": "Faro"}], "speed": "fast"}));
    assert_eq!(called["result"], json!(["Faro", 0, r"App\Values\Address", 4]));
    let failed = call(&project, 1, "ship", json!({"stops": []}));
    assert_eq!(failed["error"]["kind"], "invalid_input");
    assert_has(failed["error"]["message"].clone(), &["give `speed`"]);
}

#[test]
fn both_kinds_of_executor_run() {
    let of_guide = r"<?php
namespace App\Neuron\Nodes;
use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutor;
class Grade extends NodeExecutor {
    public function execute(array $nodeData, $state, $context): array {
        $state->set($nodeData['output_key'] ?? 'grade', $state->get('size') * 2);
        return ['handle' => $state->get('grade') > $nodeData['bar'] ? 'hot' : 'cold'];
    }
}";
    let of_source = r"<?php
namespace App\Neuron\Nodes;
use DigitalElvis\NeuronAIStudio\Runtime\{GraphContext, StateTemplateInterpolator};
use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutorInterface;
use NeuronAI\Workflow\WorkflowState;
class Note implements NodeExecutorInterface {
    public function execute(array $nodeConfig, WorkflowState $state, GraphContext $context): string {
        $text = StateTemplateInterpolator::interpolate($nodeConfig['data']['text'] . ' {{grade}}', $state);
        $state->set('seen', [$nodeConfig['id'], $nodeConfig['type'], $text, $state->has('x'), $state->all()['size']]);
        return 'default';
    }
}";
    let fixture = Fixture::new(&[
        ("nodes/grade.yaml", "source: Grade.php\nhandles: [hot, cold]"),
        ("nodes/Grade.php", of_guide),
        ("nodes/remark.yaml", "source: Note.php"),
        ("nodes/Note.php", of_source),
    ]);
    fixture.flow(
        "id: a, type: grade, data: {bar: 10}, next: {hot: b, cold: end}
         id: b, type: remark, data: {text: 'Said {{input}}'}, next: end",
    );
    assert_eq!(problems(&fixture.project, 0), "");
    // A placeholder in the user's message stays text.
    let run = fixture.run_with(0, "{{size}}", json!({"size": 8}));
    assert_eq!(run["state"]["seen"], json!(["b", "remark", "Said {{size}} 16", false, 8]));
    assert_fields(
        &fixture.run_with(0, "", json!({"size": 1})),
        json!({"state.grade": 2, "state.seen": null}),
    );

    fixture.write("tools/t.yaml", "source: ../nodes/Grade.php");
    assert_has(
        problems(&fixture.project, 2),
        &["Grade cannot be called as a tool; move its definition to nodes/"],
    );
}

#[test]
fn an_ai_node_is_given_its_runner_and_resolves_output_classes() {
    let node = r"<?php
namespace App\Neuron\Nodes;
use DigitalElvis\NeuronAIStudio\Runtime\AgentRunner;
use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutor;
use DigitalElvis\NeuronAIStudio\Runtime\StructuredOutput\StructuredOutputResolver;
class Extract extends NodeExecutor {
    public function __construct(protected AgentRunner $agentRunner, protected StructuredOutputResolver $outputResolver) {}
    public function execute(array $nodeData, $state, $context): array {
        $config = ['provider' => 'openai', 'model' => 'small', 'instructions' => 'Be brief', 'tools' => []];
        $state->set('class', $class = $this->outputResolver->resolve($nodeData['output_class']));
        $state->set('value', $this->agentRunner->structuredInline($config, $state->get('input'), $class)->structured);
        $state->set('text', $this->agentRunner->runInline($config, 'Hello')->content);
        return ['handle' => 'default'];
    }
}";
    let fixture = Fixture::new(&LEAD);
    fixture.write("nodes/extract.yaml", "source: Extract.php").write("nodes/Extract.php", node);
    fixture.write("schemas/Mood.yaml", "{type: object, properties: {mood: {type: string, default: calm}}}");
    fixture.flow("id: a, type: extract, data: {output_class: '{{wanted}}'}, next: end");
    let run = |code, answer, class| fixture.run_with(code, answer, json!({"wanted": class}));
    assert_eq!(run(1, "{}", "Lead")["error"]["kind"], "denied");

    fixture.settings("[grants.extract]\nmodel = true");
    assert_fields(
        &run(0, r#"{"name": "Ana", "home": {"city": "Faro"}}"#, "Lead")["state"],
        json!({"class": r"App\Neuron\Output\Lead", "value.home.city": "Faro", "value.score": 0.5, "text": "Hello"}),
    );
    assert_fields(&fixture.last_prompt().0, json!({"model": "small", "messages.0.content": "Be brief"}));
    assert_eq!(run(0, "{}", r"App\Mood")["state"]["value"], json!({"mood": "calm"}));
    assert_eq!(run(1, r#"{"name": "A"}"#, "Lead")["error"]["kind"], "model");
    assert_has(
        run(1, "{}", "Gone")["error"]["message"].clone(),
        &["Extract.php:10:", "no output class `Gone`"],
    );
}

#[test]
fn a_hook_writes_the_state_as_a_node_and_only_reads_it_as_a_tool() {
    let invoke =
        r"id: a, type: invoke, data: {hook_class: '\App\Hooks\Enrich', output_key: found}, next: end";
    let found = json!({"hello": "Ana", "other": "none"});
    let node = Fixture::new(&[("nodes/enrich.yaml", "source: Enrich.php"), ("nodes/Enrich.php", HOOK)]);
    let run = node.flow(invoke).run_with(0, "Ana", json!({"writes": true}));
    assert_fields(&run["state"], json!({"found": found, "seen": true}));
    node.assert_replays(&run);

    let tool = Fixture::new(&[("tools/enrich.yaml", "source: Enrich.php"), ("tools/Enrich.php", HOOK)]);
    assert_has(problems(&tool.flow(invoke).project, 2), &["invoke_hooks"]);
    assert_eq!(tool.settings("invoke_hooks = ['enrich']").run(0, "Ana")["state"]["found"], found);
    let failed = tool.run_with(1, "Ana", json!({"writes": true}));
    assert_has(failed["error"]["message"].clone(), &["tools/Enrich.php:5:", "from tools/ to nodes/"]);
}

#[test]
fn a_paused_run_and_a_bundle_keep_what_the_classes_said() {
    let fixture = Fixture::new(&[&PLAN[..], &LEAD[..]].concat());
    fixture.flow(
        r"id: h, type: human, data: {prompt: Who, output_key: answer}, next: t
          id: t, type: tool, data: {tool_ref: 'class:App\Neuron\Tools\LookupPlanTool', parameters: {seats: 5}}, next: a
          id: a, type: llm, data: {prompt: '{{answer}}', structured: true, output_class: Lead, output_key: lead}, next: end",
    );
    let paused = fixture.run(3, "");
    fixture.project.tenon(&["export", "workflow", "w", "-o", "w.tenon"]).expect(0);
    for folder in ["tools", "schemas", "workflows"] {
        std::fs::remove_dir_all(fixture.project.path().join(folder)).unwrap();
    }
    let finish = |paused| {
        let run = fixture.resume(0, paused, &[r#"{"name": "Ana"}"#]);
        assert_has(run["state"]["tool_result"]["result"].clone(), &["[0.5,null"]);
        assert_fields(&run["state"], json!({"lead.name": "Ana", "lead.score": 0.5}));
    };
    finish(&paused);
    fixture.settings("allow_builder_tools = false\n[bundles.w]\npath = 'w.tenon'\nmodel = true");
    finish(&fixture.project.json(3, &["run", "w.tenon"]));
}
