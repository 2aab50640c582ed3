//! A pause at any depth resumes where it was, and repeats no request.

use crate::case::*;

/// A question between two requests.
const QUESTION: Workflows = &[(
    "main",
    "
        {id: hold, type: tool, data: {tool_ref: post, parameters: {path: hold}}, next: name}
        {id: name, type: human, data: {prompt: 'Name?', output_key: name}, next: order}
        {id: order, type: tool, data: {tool_ref: post, parameters: {path: '{{name}}'}}, next: done}
        {id: done, type: stop, data: {reply: '{{name}}'}}
        ",
)];

/// A tool that needs approval.
const APPROVAL: Workflows = &[(
    "main",
    "
        {id: order, type: tool, data: {tool_ref: guarded, parameters: {path: order}}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
)];

/// An agent whose tool needs approval.
const AGENT: Workflows = &[
    (
        "main",
        "
        {id: agent, type: agent, data: {provider: scripted, model: steady, tools: ['tool:guarded']}, next: done}
        {id: done, type: stop, data: {reply: '{{agent_response}}'}}
        ",
    ),
];

/// Two branches that each ask a question.
const FORK: Workflows = &[(
    "main",
    "
        {id: both, type: fork, next: {left: a, right: b, default: merge}}
        {id: a, type: human, data: {prompt: 'A?', output_key: a}, next: send}
        {id: send, type: tool, data: {tool_ref: post, parameters: {path: '{{a}}'}}, next: merge}
        {id: b, type: human, data: {prompt: 'B?', output_key: b}, next: merge}
        {id: merge, type: join, next: done}
        {id: done, type: stop, data: {reply: '{{a}} {{b}}'}}
        ",
)];

/// A question in a workflow that is an agent's tool, within a child workflow.
const DEEP: Workflows = &[
    (
        "main",
        "
        {id: child, type: run_workflow, data: {workflow_ref: middle}, next: done}
        {id: done, type: stop, data: {reply: '{{child_output}}'}}
        ",
    ),
    (
        "middle",
        "
        {id: agent, type: agent, data: {provider: scripted, model: steady, tools: ['workflow:inner']}, next: done}
        {id: done, type: stop, data: {reply: '{{agent_response}}'}}
        ",
    ),
    (
        "inner",
        "
        {id: hold, type: tool, data: {tool_ref: post, parameters: {path: hold}}, next: name}
        {id: name, type: human, data: {prompt: 'Name?', output_key: name}, next: order}
        {id: order, type: tool, data: {tool_ref: post, parameters: {path: '{{name}}'}}, next: done}
        {id: done, type: stop, data: {reply: '{{tool_result.result}}'}}
        ",
    ),
];

cases! {
    a_question_resumes_with_its_answer: Case {
        workflows: QUESTION,
        script: &[(Start, "paused: Name?"), (Say("ana"), "completed: ana"), (Replay, "same")],
        sent: &["POST /hold", "POST /ana"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
    a_pause_survives_a_power_failure: Case {
        workflows: QUESTION,
        script: &[(Start, "paused: Name?"), (ResumeAfterPowerFailure, "paused: Name?")],
        sent: &["POST /hold"],
        ..DEFAULTS
    },
    an_approved_call_is_sent_once: Case {
        workflows: APPROVAL,
        script: &[(Start, "paused: approval at order"), (Approve, "completed: ok"), (Replay, "same")],
        sent: &["POST /order"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
    a_rejected_call_is_not_sent_and_a_resume_asks_again: Case {
        workflows: APPROVAL,
        script: &[
            (Start, "paused: approval at order"),
            (Reject, "failed: denied"),
            (Resume, "paused: approval at order"),
        ],
        sent: &[],
        ..DEFAULTS
    },
    an_agent_goes_on_after_an_approval: Case {
        workflows: AGENT,
        script: &[
            (Start, "paused: approval at agent"),
            (Approve, "completed: the tool has answered"),
            (Replay, "same"),
        ],
        sent: &["POST /order"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
    an_agent_goes_on_after_a_rejection: Case {
        workflows: AGENT,
        script: &[(Start, "paused: approval at agent"), (Reject, "completed: the tool has answered")],
        sent: &[],
        ..DEFAULTS
    },
    branches_are_answered_one_at_a_time: Case {
        workflows: FORK,
        script: &[
            (Start, "paused: A?, B?"),
            (Say("one"), "paused: B?"),
            (Say("two"), "completed: one two"),
            (Replay, "same"),
        ],
        sent: &["POST /one"],
        ..DEFAULTS
    },
    a_question_within_a_tool_within_a_child_resumes: Case {
        workflows: DEEP,
        script: &[
            (Start, "paused: Name?"),
            (Replay, "same"),
            (Say("ana"), "completed: the tool has answered"),
            (Replay, "same"),
        ],
        sent: &["POST /hold", "POST /ana"],
        crashes_at_every_commit: true,
        ..DEFAULTS
    },
}
