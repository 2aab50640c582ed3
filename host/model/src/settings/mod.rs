//! The settings that are really sent: those of the request, less what the model refuses.
//!
//! Tenon knows of a refusal beforehand from the table of models, or learns of it from the provider's
//! error and then sends the request again. Either way the response carries a warning.

mod restriction;

use std::sync::Mutex;

use tenon_base::lock;
use tenon_graph::{Reasoning, ToolChoice};

pub(crate) use self::restriction::{KnownRestrictions, Restriction};
use crate::catalog::Abilities;
use crate::{Parameters, Request, names};

pub(crate) struct SentSettings<'a> {
    pub request: &'a Request,
    pub abilities: Abilities,
    pub parameters: Parameters,
    /// What the provider has refused, in the order in which it did.
    restrictions: Vec<Restriction>,
    /// A protocol adds to these while it writes a request.
    warnings: Mutex<Vec<String>>,
}

impl<'a> SentSettings<'a> {
    pub fn new(request: &'a Request, abilities: Abilities) -> Self {
        let parameters = request.parameters;
        let mut settings =
            Self { request, abilities, parameters, restrictions: Vec::new(), warnings: Mutex::default() };
        settings.choose_reasoning();
        if settings.abilities.takes_sampling == Some(false) {
            settings.avoid(Restriction::Temperature);
            settings.avoid(Restriction::TopP);
        }
        if settings.abilities.takes_forced_tools == Some(false) {
            settings.avoid(Restriction::ForcedTool);
        }
        settings
    }

    /// Takes the next higher level that the model has, or else the next lower.
    fn choose_reasoning(&mut self) {
        let Some(wanted) = self.parameters.reasoning else { return };
        if self.abilities.reasons == Some(false) {
            return self.avoid(Restriction::Reasoning);
        }
        let is_taken = |level: &Reasoning| !self.abilities.refused_levels.contains(level);
        let (lower, higher) = Reasoning::ALL.split_at(wanted as usize);
        let nearest = higher.iter().chain(lower.iter().rev()).copied().find(is_taken);
        match nearest {
            Some(level) if level == wanted => {}
            Some(level) => self.reason_at(level),
            None => self.avoid(Restriction::Reasoning),
        }
    }

    fn reason_at(&mut self, level: Reasoning) {
        let asked = self.request.parameters.reasoning.map_or("", Reasoning::name);
        self.parameters.reasoning = Some(level);
        self.warn(&format!("does not take `reasoning: {asked}`, so it was sent `{}`", level.name()));
    }

    /// Changes the settings so that they no longer meet this refusal. Does nothing if they never would.
    pub fn avoid(&mut self, restriction: Restriction) {
        if !restriction.applies_to(self) {
            return;
        }
        self.restrictions.push(restriction);
        match restriction {
            Restriction::Temperature => {
                self.parameters.temperature = None;
                self.warn_left_out("temperature");
            }
            Restriction::TopP => {
                self.parameters.top_p = None;
                self.warn_left_out("top_p");
            }
            Restriction::Reasoning => {
                // A model that cannot reason already does what `none` asks.
                let is_met = self.parameters.reasoning.take() == Some(Reasoning::None);
                if !(is_met && self.abilities.reasons == Some(false)) {
                    self.warn_left_out("reasoning");
                }
            }
            Restriction::NoReasoning => self.reason_at(Reasoning::Low),
            Restriction::ReasoningWithTools => {
                self.parameters.reasoning = Some(Reasoning::None);
                self.warn(
                    "takes tools on Chat Completions only with `reasoning: none`, so it did not reason; \
                     to have both, set `api = \"openai-responses\"` for its provider",
                );
            }
            Restriction::ReasoningSummary => {
                self.warn("gives this account no summary of its reasoning, so none was asked for");
            }
            Restriction::MaxTokensValue => {
                self.parameters.max_tokens = self.abilities.max_output_tokens;
                let most = self.parameters.max_tokens.unwrap_or_default();
                self.warn(&format!("writes at most {most} tokens, so `max_tokens` was lowered to that"));
            }
            Restriction::ForcedTool => {
                self.warn("cannot be made to call a tool, so `tool_choice` was only asked for in the prompt");
            }
            Restriction::OutputSchema => self.warn_schema_in_prompt(),
            Restriction::ToolSchemas => self.warn(
                "does not take a tool's schema as written, so its constraints were moved into descriptions",
            ),
            Restriction::PastReasoning => {
                self.warn("does not take back its earlier reasoning, so that was left out")
            }
            Restriction::Files => self.warn("refused the files, so it was told only their names and sizes"),
            // The request means the same without these.
            Restriction::MaxTokensName
            | Restriction::ThinkingForm
            | Restriction::CacheMarks
            | Restriction::StreamOptions => {}
        }
    }

    pub fn refuses(&self, restriction: Restriction) -> bool {
        self.restrictions.contains(&restriction)
    }

    /// Whether the request asks the model to reason.
    pub fn reasons(&self) -> bool {
        self.parameters.reasoning > Some(Reasoning::None)
    }

    /// Whether the request asks for a call of a tool, whether or not the provider can enforce that.
    pub fn wants_call(&self) -> bool {
        !self.request.tools.is_empty()
            && matches!(self.request.tool_choice, ToolChoice::Required | ToolChoice::Tool(_))
    }

    /// The choice for the provider to enforce.
    pub fn tool_choice(&self) -> &'a ToolChoice {
        let is_sent = self.request.offers_tools() && !self.refuses(Restriction::ForcedTool);
        if is_sent { &self.request.tool_choice } else { &ToolChoice::Auto }
    }

    /// The words that ask for a call which the provider cannot enforce.
    pub fn request_for_call(&self) -> Option<String> {
        self.refuses(Restriction::ForcedTool).then(|| match &self.request.tool_choice {
            ToolChoice::Tool(name) => {
                format!("Reply now with a call of the tool `{}`.", names::outgoing(name, &self.request.tools))
            }
            _ => "Reply now with a call of one of your tools.".to_owned(),
        })
    }

    /// `problem` goes on from the model's name.
    pub fn warn(&self, problem: &str) {
        let warning = format!("the model `{}/{}` {problem}", self.request.provider, self.request.model);
        let mut warnings = lock(&self.warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    fn warn_left_out(&self, setting: &str) {
        self.warn(&format!(
            "does not take `{setting}`, at least with these other settings, so it was left out"
        ));
    }

    pub fn warn_schema_in_prompt(&self) {
        self.warn("cannot enforce the output schema, so the prompt asked for it and the reply was checked");
    }

    pub fn into_warnings(self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }
}
