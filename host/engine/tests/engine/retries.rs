//! What a new attempt sends again, and what it reuses.

use crate::case::*;

/// An unsafe request with three attempts.
const POST: Workflows = &[
    (
        "main",
        "
        {id: order, type: tool, data: {tool_ref: post, parameters: {path: order}}, retry: {max_attempts: 3, backoff_ms: 1}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
    ),
];

/// A read with three attempts.
const GET: Workflows = &[
    (
        "main",
        "
        {id: order, type: tool, data: {tool_ref: get, parameters: {path: order}}, retry: {max_attempts: 3, backoff_ms: 1}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
    ),
];

/// An idempotent request with three attempts.
const PUT: Workflows = &[
    (
        "main",
        "
        {id: order, type: tool, data: {tool_ref: put, parameters: {path: order}}, retry: {max_attempts: 3, backoff_ms: 1}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
    ),
];

/// A child workflow with three attempts, which places an order and then reads a receipt.
const CHILD: Workflows = &[
    (
        "main",
        "
        {id: child, type: run_workflow, data: {workflow_ref: checkout}, retry: {max_attempts: 3, backoff_ms: 1}, next: done}
        {id: done, type: stop, data: {reply: '{{child_output}}'}}
        ",
    ),
    (
        "checkout",
        "
        {id: order, type: tool, data: {tool_ref: post, parameters: {path: order}}, next: receipt}
        {id: receipt, type: tool, data: {tool_ref: get, parameters: {path: receipt}}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
    ),
];

/// An agent with three attempts, whose model fails after its tool has placed an order.
const AGENT: Workflows = &[
    (
        "main",
        "
        {id: agent, type: agent, data: {provider: scripted, model: flaky, tools: ['tool:post']}, retry: {max_attempts: 3, backoff_ms: 1}, next: done}
        {id: done, type: stop, data: {reply: '{{agent_response}}'}}
        ",
    ),
];

cases! {
    a_refused_post_is_sent_again: Case {
        workflows: POST,
        responses: &[("/order", &[Status(503), Status(429)])],
        script: &[(Start, "completed: ok"), (Replay, "same")],
        sent: &["POST /order", "POST /order", "POST /order"],
        ..DEFAULTS
    },
    attempts_run_out_and_a_resume_gives_more: Case {
        workflows: POST,
        responses: &[("/order", &[Status(503); 3])],
        script: &[(Start, "failed: tool_error"), (Resume, "completed: ok")],
        sent: &["POST /order", "POST /order", "POST /order", "POST /order"],
        ..DEFAULTS
    },
    a_rejected_post_is_sent_again_only_after_a_resume: Case {
        workflows: POST,
        responses: &[("/order", &[Status(400)])],
        script: &[(Start, "failed: tool_error"), (Resume, "completed: ok")],
        sent: &["POST /order", "POST /order"],
        ..DEFAULTS
    },
    a_post_that_met_a_server_error_is_not_sent_again_unasked: Case {
        workflows: POST,
        responses: &[("/order", &[Status(500)])],
        script: &[(Start, "failed: tool_error"), (Resume, "paused: unknown outcome at order")],
        sent: &["POST /order"],
        ..DEFAULTS
    },
    a_post_whose_connection_broke_is_not_sent_again_unasked: Case {
        workflows: POST,
        responses: &[("/order", &[HangUp])],
        script: &[(Start, "paused: unknown outcome at order")],
        sent: &["POST /order"],
        ..DEFAULTS
    },
    a_failed_read_is_sent_again: Case {
        workflows: GET,
        responses: &[("/order", &[Status(500)])],
        script: &[(Start, "completed: ok")],
        sent: &["GET /order", "GET /order"],
        ..DEFAULTS
    },
    an_idempotent_request_is_sent_again: Case {
        workflows: PUT,
        responses: &[("/order", &[HangUp, Status(500)])],
        script: &[(Start, "completed: ok")],
        sent: &["PUT /order", "PUT /order", "PUT /order"],
        ..DEFAULTS
    },
    a_retried_child_keeps_its_finished_steps: Case {
        workflows: CHILD,
        responses: &[("/receipt", &[Status(500)])],
        script: &[(Start, "completed: ok"), (Replay, "same")],
        sent: &["POST /order", "GET /receipt", "GET /receipt"],
        ..DEFAULTS
    },
    a_retried_agent_reuses_its_tool_call: Case {
        workflows: AGENT,
        script: &[(Start, "failed: model"), (Resume, "failed: model")],
        sent: &["POST /order"],
        ..DEFAULTS
    },
}
