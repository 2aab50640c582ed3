//! A crash repeats no unsafe request, and a person decides about a request of unknown outcome.

use crate::case::*;

/// A read and then an unsafe request.
const ORDER: Workflows = &[(
    "main",
    "
        {id: price, type: tool, data: {tool_ref: get, parameters: {path: price}}, next: order}
        {id: order, type: tool, data: {tool_ref: post, parameters: {path: order}}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
)];

/// One unsafe request for each element of a list.
const EACH: Workflows = &[(
    "main",
    "
        {id: all, type: each, data: {items: items, concurrency: 1}, next: {item: send, default: confirm}}
        {id: send, type: tool, data: {tool_ref: post, parameters: {path: '{{item}}'}}, next: all}
        {id: confirm, type: tool, data: {tool_ref: put, parameters: {path: confirm}}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
)];

cases! {
    a_sequence_survives_a_crash_at_any_commit: Case {
        workflows: ORDER,
        script: &[(Start, "completed: ok"), (Replay, "same")],
        sent: &["GET /price", "POST /order"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
    branches_survive_a_crash_at_any_commit: Case {
        workflows: EACH,
        script: &[(Start, "completed: ok"), (Replay, "same")],
        sent: &["POST /a", "POST /b", "PUT /confirm"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
    a_read_in_flight_is_sent_again: Case {
        workflows: ORDER,
        responses: &[("/price", &[HostDies])],
        script: &[(Start, "crashed"), (Resume, "completed: ok")],
        sent: &["GET /price", "GET /price", "POST /order"],
        ..DEFAULTS
    },
    a_post_in_flight_is_in_doubt_even_after_a_power_failure: Case {
        workflows: ORDER,
        responses: &[("/order", &[HostDies])],
        script: &[(Start, "crashed"), (ResumeAfterPowerFailure, "paused: unknown outcome at order")],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    a_post_in_doubt_is_sent_again_on_request: Case {
        workflows: ORDER,
        responses: &[("/order", &[HostDies])],
        script: &[
            (Start, "crashed"),
            (Resume, "paused: unknown outcome at order"),
            (SendAgain, "completed: ok"),
        ],
        sent: &["GET /price", "POST /order", "POST /order"],
        ..DEFAULTS
    },
    a_post_in_doubt_takes_the_response_that_a_person_gives: Case {
        workflows: ORDER,
        responses: &[("/order", &[HostDies])],
        script: &[
            (Start, "crashed"),
            (Resume, "paused: unknown outcome at order"),
            (MarkDone("42"), "completed: 42"),
            (Replay, "same"),
        ],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
    a_post_in_doubt_can_be_marked_as_failed: Case {
        workflows: ORDER,
        responses: &[("/order", &[HostDies])],
        script: &[
            (Start, "crashed"),
            (Resume, "paused: unknown outcome at order"),
            (MarkFailed, "failed: network"),
        ],
        sent: &["GET /price", "POST /order"],
        ..DEFAULTS
    },
}
