//! A replay sends nothing, and reports the first step that an edit changes.

use crate::case::*;

/// A read and then an unsafe request.
const ORDER: Workflows = &[(
    "main",
    "
        {id: price, type: tool, data: {tool_ref: get, parameters: {path: price}}, next: order}
        {id: order, type: tool, data: {tool_ref: post, parameters: {path: order}}, next: done}
        {id: done, type: stop, data: {reply: 'Ordered'}}
        ",
)];

/// A question in a child workflow.
const CHILD: Workflows = &[
    (
        "main",
        "
        {id: child, type: run_workflow, data: {workflow_ref: inner}, next: done}
        {id: done, type: stop, data: {reply: '{{child_output}}'}}
        ",
    ),
    (
        "inner",
        "
        {id: name, type: human, data: {prompt: 'Name?', output_key: name}, next: done}
        {id: done, type: stop, data: {reply: '{{name}}'}}
        ",
    ),
];

cases! {
    an_edit_that_changes_no_step_is_no_difference: Case {
        workflows: ORDER,
        script: &[
            (Start, "completed: Ordered"),
            (Replay, "same"),
            (ReplayEdited("next: done", "timeout_ms: 1, next: done"), "same"),
        ],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    another_write_is_a_difference: Case {
        workflows: ORDER,
        script: &[(Start, "completed: Ordered"), (ReplayEdited("Ordered", "Bought"), "differs at done")],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    another_request_is_a_difference: Case {
        workflows: ORDER,
        script: &[
            (Start, "completed: Ordered"),
            (ReplayEdited("path: order", "path: refund"), "differs at order"),
        ],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    a_skipped_step_is_a_difference: Case {
        workflows: ORDER,
        script: &[
            (Start, "completed: Ordered"),
            (ReplayEdited("next: order", "next: done"), "differs at done"),
        ],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    a_failed_run_replays_to_the_same_failure: Case {
        workflows: ORDER,
        responses: &[("/order", &[Status(500)])],
        script: &[(Start, "failed: tool_error"), (Replay, "same")],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    a_crashed_run_replays_as_far_as_it_got: Case {
        workflows: ORDER,
        responses: &[("/order", &[HostDies])],
        script: &[(Start, "crashed"), (Replay, "same")],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    another_question_in_a_paused_child_is_a_difference: Case {
        workflows: CHILD,
        script: &[
            (Start, "paused: Name?"),
            (Replay, "same"),
            (ReplayEdited("Name?", "Age?"), "differs at name"),
        ],
        sent: &[],
        ..DEFAULTS
    },
}
