//! Putting a prompt together so that it fits its window.
//!
//! History is cut only between turns, so no tool's result is ever parted from its call.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenon_base::Fault;
use tenon_journal::thread::Turn;
use tenon_model::{BYTES_PER_TOKEN, Message, Request, shorten_longest, shorten_results};

use super::files::{FileBudget, PromptFiles};
use super::history::ChatHistory;
use crate::call::Call;

/// Each message of a transcript keeps at least this much, since less is of no use to a summarizer.
const LEAST_LINE_BYTES: usize = 1000;

/// A request that is ready to leave.
pub(super) struct FittedPrompt<'a> {
    pub request: Request,
    /// Whether it holds earlier turns or their summary.
    pub has_history: bool,
    pub report: PromptReport,
    _files: PromptFiles<'a>,
}

/// The size of prompt that a provider's errors have shown it to take.
#[derive(Clone, Copy, Default)]
pub(super) struct LearnedLimit {
    /// The most tokens in a whole request, as estimated here.
    pub tokens: Option<usize>,
    /// Whether the provider has refused the present turn even without earlier ones.
    pub shortens_results: bool,
}

/// How a prompt was made. The journal keeps this with the reply.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PromptReport {
    /// The sizes of the present turn's files, in bytes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    file_sizes: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trimmed: Option<Trimmed>,
    /// How many of the present turn's tool results were cut short.
    shortened_results: usize,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Trimmed {
    messages: usize,
    tokens_after: usize,
}

impl<'a> FittedPrompt<'a> {
    /// The present turn in `request`, after as many earlier ones as fit. `capacity` is the model's limit.
    pub async fn of_turn(
        call: &'a Call,
        mut request: Request,
        ChatHistory { window, recalled, limit, .. }: &ChatHistory,
        capacity: Option<usize>,
        has_code_mode: bool,
    ) -> Result<Self, Fault> {
        let mut files = PromptFiles::new(&call.visit().run);
        files.leaves_data = has_code_mode;
        let mut report = PromptReport::default();
        if request.messages.iter().any(|message| !message.attachments().is_empty()) {
            let budget = file_budget(&request, capacity, limit);
            report.file_sizes = files.load_present(&mut request.messages, budget).await?;
            // With no tool to read it, the file is of no use to the model, and the user should know.
            for note in files.notes.iter().filter(|_| request.tools.is_empty()) {
                call.visit().warn(format!("the model was not shown an attachment {note}"))?;
            }
        }
        if let Some(most) = limit.tokens.filter(|_| limit.shortens_results) {
            let excess = request.tokens().saturating_sub(most);
            report.shortened_results = shorten_results(&mut request.messages, excess);
        }
        if recalled.turns.is_empty() && recalled.summary.is_none() {
            return Ok(Self { request, has_history: false, report, _files: files });
        }

        let capacity = capacity.into_iter().chain(limit.tokens).min().unwrap_or(usize::MAX);
        let capacity = capacity.saturating_sub(request.preamble_tokens());
        let mut tokens: usize = request.messages.iter().map(Message::tokens).sum();
        let summary = recalled.summary.as_ref().filter(|_| tokens + recalled.summary_tokens() <= capacity);
        if let Some(summary) = summary {
            let before = request.system.take().map(|system| system + "\n\n").unwrap_or_default();
            request.system = Some(format!("{before}A summary of the conversation so far:\n{}", summary.text));
            tokens += recalled.summary_tokens();
        }

        let (most, mut earlier) = (capacity.min(*window), Vec::new());
        for turn in &recalled.turns {
            let (mut messages, left) = (turn.messages.clone(), most.saturating_sub(tokens));
            // A turn that would crowd out the rest is still worth its question and its answer.
            if text_tokens(&messages) > left.max(most / 2) {
                let excess = text_tokens(&messages) - left / 2;
                shorten_results(&mut messages, excess);
            }
            let Some(mut left) = left.checked_sub(text_tokens(&messages)) else { break };
            for message in &mut messages {
                left -= files.load_earlier(message, left).await?;
            }
            tokens += messages.iter().map(Message::tokens).sum::<usize>();
            earlier.push(messages);
        }
        if earlier.len() < recalled.turns.len() {
            let sizes: Vec<usize> =
                earlier.iter().map(|turn| turn.iter().map(Message::tokens).sum()).collect();
            let kept = stable_count(&recalled.turns, &sizes);
            tokens -= sizes[kept..].iter().sum::<usize>();
            earlier.truncate(kept);
        }
        let messages = recalled.turns[earlier.len()..].iter().map(|turn| turn.messages.len()).sum();
        report.trimmed = (messages > 0).then_some(Trimmed { messages, tokens_after: tokens });
        let has_history = summary.is_some() || !earlier.is_empty();
        request.messages.splice(..0, earlier.into_iter().rev().flatten());
        Ok(Self { request, has_history, report, _files: files })
    }

    /// A transcript of the history up to a turn, in which the longest messages are cut short if need be.
    pub fn of_summary(
        call: &'a Call,
        mut request: Request,
        ChatHistory { recalled, .. }: &ChatHistory,
        through: u64,
        capacity: Option<usize>,
        limit: LearnedLimit,
    ) -> Self {
        let turns = recalled.turns.iter().rev().filter(|turn| turn.number <= through);
        let mut lines: Vec<_> = turns.flat_map(|turn| &turn.messages).map(line_of).collect();
        let earlier = recalled.summary.as_ref().map(|summary| format!("EARLIER SUMMARY: {}", summary.text));
        let bytes: usize = earlier.iter().chain(&lines).map(|line| line.len() + 2).sum();
        let capacity = capacity.into_iter().chain(limit.tokens).min().unwrap_or(usize::MAX);
        let excess =
            bytes.saturating_sub(capacity.saturating_sub(request.tokens()).saturating_mul(BYTES_PER_TOKEN));
        shorten_longest(lines.iter_mut().collect(), excess, LEAST_LINE_BYTES);
        request
            .messages
            .push(Message::user(earlier.into_iter().chain(lines).collect::<Vec<_>>().join("\n\n")));
        Self {
            request,
            has_history: false,
            report: PromptReport::default(),
            _files: PromptFiles::new(&call.visit().run),
        }
    }
}

impl PromptReport {
    /// Does the same whether the reply has just come or is read from the journal.
    pub fn apply(self, call: &Call, request: &mut Request, history: &mut ChatHistory) -> Result<(), Fault> {
        let files = request.messages.iter_mut().flat_map(Message::attachments_mut);
        files.zip(self.file_sizes).for_each(|(file, size)| file.size = Some(size));
        if let Some(Trimmed { messages, tokens_after }) = self.trimmed
            && messages != std::mem::replace(&mut history.noted_count, messages)
        {
            let detail = json!({ "mode": "non_destructive", "trimmed_count": messages, "tokens_after": tokens_after, "over_budget_single": tokens_after > history.window });
            call.note("history_compaction", detail);
        }
        if self.shortened_results > 0 {
            let message = "tools' results were cut short to fit the model's window; have them return less, \
                           set `budget_tool_results`, or use a model with a larger window";
            call.visit().warn(message.to_owned())?;
        }
        Ok(())
    }
}

/// What the window leaves for the present turn's files. Tools' results can be cut short, so files get at least
/// half. The estimate for other files than text is rough, so only a refusal limits them.
fn file_budget(request: &Request, capacity: Option<usize>, limit: &LearnedLimit) -> FileBudget {
    let used = request.preamble_tokens() + text_tokens(&request.messages);
    let left = |most: Option<usize>| most.map_or(usize::MAX, |most| most.saturating_sub(used).max(most / 2));
    let all = left(limit.tokens.filter(|_| limit.shortens_results));
    FileBudget { text: left(capacity).min(all), all }
}

/// How many of the newest turns to keep, given the sizes of those that fit.
///
/// A provider's cache holds a prompt's beginning, so dropping one turn at each turn would miss it
/// every time. Within the oldest quarter of what fits, the prompt begins after the turn whose number
/// has the most factors of two. That stays the same turn for long, and nothing need be stored.
fn stable_count(turns: &[Turn], sizes: &[usize]) -> usize {
    let mut spare = sizes.iter().sum::<usize>() / 4;
    let droppable = sizes.iter().rev().map_while(|size| spare.checked_sub(*size).map(|left| spare = left));
    let counts = sizes.len() - droppable.count()..=sizes.len();
    counts.max_by_key(|count| turns[*count].number.trailing_zeros()).unwrap_or(sizes.len())
}

fn text_tokens(messages: &[Message]) -> usize {
    messages.iter().map(Message::text_tokens).sum()
}

fn line_of(message: &Message) -> String {
    match message {
        Message::User { text, attachments } => attachments
            .iter()
            .fold(format!("USER: {text}"), |line, file| format!("{line}[attaches {}]", file.name)),
        Message::Tool { name, text, .. } => format!("TOOL {name}: {text}"),
        Message::Assistant { text, tool_calls, .. } => {
            tool_calls.iter().fold(format!("ASSISTANT: {text}"), |line, call| {
                format!("{line}[calls {} {}]", call.name, call.arguments)
            })
        }
    }
}
