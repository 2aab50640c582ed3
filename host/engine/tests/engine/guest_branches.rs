//! The branches of a custom node pause, fail, recover and replay as those of `each` do.

use crate::case::*;

/// One unsafe request for each element, in turn. The branch leads back to its node.
const IN_TURN: Workflows = &[(
    "main",
    "
        {id: all, type: in_turn, next: {item: send, default: done}}
        {id: send, type: tool, data: {tool_ref: post, parameters: {path: '{{item}}'}}, next: all}
        {id: done, type: stop, data: {reply: '{{out.*.result}}'}}
        ",
)];

/// A question and then an unsafe request for each element, side by side.
const QUESTIONS: Workflows = &[(
    "main",
    "
        {id: all, type: together, next: {item: ask, default: done}}
        {id: ask, type: human, data: {prompt: '{{item}}?', output_key: said}, next: send}
        {id: send, type: tool, data: {tool_ref: post, parameters: {path: '{{said}}'}}}
        {id: done, type: stop, data: {reply: '{{out.*.said}}'}}
        ",
)];

/// A race between two questions, after which the main path asks a third.
const RACE: Workflows = &[(
    "main",
    "
        {id: race, type: race, next: {left: a, right: b, default: last}}
        {id: a, type: human, data: {prompt: 'A?'}}
        {id: b, type: human, data: {prompt: 'B?'}, next: send}
        {id: send, type: tool, data: {tool_ref: post, parameters: {path: loser}}}
        {id: last, type: human, data: {prompt: 'Last?'}, next: done}
        {id: done, type: stop, data: {reply: '{{out}}'}}
        ",
)];

/// A race that a request wins against a question.
const QUICK_RACE: Workflows = &[(
    "main",
    "
        {id: race, type: race, next: {left: send, right: ask, default: done}}
        {id: send, type: tool, data: {tool_ref: put, parameters: {path: winner}}}
        {id: ask, type: human, data: {prompt: 'B?'}}
        {id: done, type: stop, data: {reply: '{{out.result}}'}}
        ",
)];

/// Two unsafe requests for each element, in a node that is retried.
const RETRIED: Workflows = &[(
    "main",
    "
        {id: all, type: in_turn, retry: {max_attempts: 2, backoff_ms: 1}, next: {item: hold, default: done}}
        {id: hold, type: tool, data: {tool_ref: post, parameters: {path: 'hold-{{item}}'}}, next: send}
        {id: send, type: tool, data: {tool_ref: post, parameters: {path: '{{item}}'}}}
        {id: done, type: stop, data: {reply: '{{out.*.result}}'}}
        ",
)];

/// A custom node within a branch of `each`, whose branches run a child workflow.
const NESTED: Workflows = &[
    (
        "main",
        "
        {id: outer, type: each, data: {items: items, item_key: row}, next: {item: all, default: done}}
        {id: all, type: together, next: {item: child, default: outer}}
        {id: child, type: run_workflow, data: {workflow_ref: inner, message: '{{row}}{{item}}'}}
        {id: done, type: stop, data: {reply: '{{results}}'}}
        ",
    ),
    (
        "inner",
        "
        {id: name, type: human, data: {prompt: '{{input}}?', output_key: name}, next: done}
        {id: done, type: stop, data: {reply: '{{name}}'}}
        ",
    ),
];

/// Each branch takes more steps than a run may, and the node would catch their failure.
const ENDLESS: Workflows = &[(
    "main",
    "
        {id: all, type: settled, next: {item: again, default: done, error: done}}
        {id: again, type: loop, data: {max_steps: 1000, on_limit: exit}, next: {continue: again, exit: all}}
        {id: done, type: stop}
        ",
)];

cases! {
    branches_survive_a_crash_at_any_commit: Case {
        workflows: IN_TURN,
        script: &[(Start, r#"completed: ["ok","ok"]"#), (Replay, "same")],
        sent: &["POST /a", "POST /b"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
    a_race_survives_a_crash_at_any_commit: Case {
        workflows: QUICK_RACE,
        script: &[(Start, "completed: ok"), (Replay, "same")],
        sent: &["PUT /winner"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
    a_post_in_flight_is_in_doubt: Case {
        workflows: IN_TURN,
        responses: &[("/b", &[HostDies])],
        script: &[
            (Start, "crashed"),
            (Replay, "same"),
            (ResumeAfterPowerFailure, "paused: unknown outcome at send"),
            (MarkDone("late"), r#"completed: ["ok","late"]"#),
            (Replay, "same"),
        ],
        sent: &["POST /a", "POST /b"],
        ..DEFAULTS
    },
    each_branch_pauses_by_itself: Case {
        workflows: QUESTIONS,
        script: &[
            (Start, "paused: a?, b?"),
            (Replay, "same"),
            (Say("x"), "paused: b?"),
            (Replay, "same"),
            (Say("y"), r#"completed: ["x","y"]"#),
            (Replay, "same"),
        ],
        sent: &["POST /x", "POST /y"],
        ..DEFAULTS
    },
    branches_nest_with_each_and_child_workflows: Case {
        workflows: NESTED,
        script: &[
            (Start, "paused: aa?, ab?, ba?, bb?"),
            (Say("p"), "paused: ab?, ba?, bb?"),
            (Say("q"), "paused: ba?, bb?"),
            (Say("r"), "paused: bb?"),
            (Say("s"), r#"completed: [["p","q"],["r","s"]]"#),
            (Replay, "same"),
        ],
        ..DEFAULTS
    },
    the_loser_of_a_race_withdraws_its_question_and_never_goes_on: Case {
        workflows: RACE,
        script: &[
            (Start, "paused: A?, B?"),
            (Say("first"), "paused: Last?"),
            (Replay, "same"),
            (Say("yes"), "completed: first"),
            (Replay, "same"),
        ],
        ..DEFAULTS
    },
    an_edit_within_a_branch_is_a_difference: Case {
        workflows: IN_TURN,
        script: &[
            (Start, r#"completed: ["ok","ok"]"#),
            (ReplayEdited("path: '{{item}}'", "path: other"), "differs at send"),
        ],
        sent: &["POST /a", "POST /b"],
        ..DEFAULTS
    },
    a_retry_continues_the_failed_branch_and_keeps_the_finished_one: Case {
        workflows: RETRIED,
        responses: &[("/b", &[Status(503)])],
        script: &[(Start, r#"completed: ["ok","ok"]"#), (Replay, "same")],
        sent: &["POST /hold-a", "POST /a", "POST /hold-b", "POST /b", "POST /b"],
        ..DEFAULTS
    },
    a_failed_run_resumes_within_its_branch: Case {
        workflows: IN_TURN,
        responses: &[("/b", &[Status(503)])],
        script: &[
            (Start, "failed: tool_error"),
            (Replay, "same"),
            (Resume, r#"completed: ["ok","ok"]"#),
            (Replay, "same"),
        ],
        sent: &["POST /a", "POST /b", "POST /b"],
        ..DEFAULTS
    },
    nothing_catches_the_step_limit: Case {
        workflows: ENDLESS,
        settings: "[limits]\nmax_steps = 50",
        script: &[(Start, "failed: step_limit"), (Replay, "same")],
        ..DEFAULTS
    },
}
