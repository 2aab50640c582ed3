//! The built-in providers, as data.

use serde::Deserialize;

use crate::embed::EmbeddingApi;
use crate::protocol::{Anthropic, ChatDialect, Gemini, Ollama, Protocol, Responses};

/// The value of `api`: the name of the built-in provider whose protocol and defaults apply.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Api(pub(crate) &'static Preset);

impl TryFrom<String> for Api {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Preset::named(&name).map(Self).ok_or_else(|| {
            let known: Vec<_> = PRESETS.iter().map(|preset| preset.name).collect();
            format!("there is no api `{name}`; use one of {}", known.join(", "))
        })
    }
}

impl std::fmt::Debug for Api {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.0.name)
    }
}

pub(crate) struct Preset {
    pub name: &'static str,
    /// `None` for `scripted`, which sends nothing. `service` may choose another at the vendor's own address.
    pub protocol: Option<&'static dyn Protocol>,
    pub service: Platform,
    /// Empty if each account has its own.
    pub base_url: &'static str,
    /// The variables that replace `base_url`.
    pub url_variables: &'static [&'static str],
    /// The base URL's last segment, for vendors whose users write it both with and without.
    pub root: Option<&'static str>,
    /// The vendor's own names, then Studio's. None if it needs no key.
    pub key_variables: &'static [&'static str],
    /// The header that takes the key, and what precedes the key there.
    pub key_header: (&'static str, &'static str),
    pub headers: &'static [(&'static str, &'static str)],
    pub default_model: Option<&'static str>,
    pub embedder: Option<EmbeddingApi>,
    pub default_embedding_model: Option<&'static str>,
    /// The most bytes of text in one request for embeddings.
    pub embedding_batch_bytes: usize,
    /// Whose rows of the table of models apply.
    pub vendor: &'static str,
}

/// The vendors whose address or protocol takes more than one fixed value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Platform {
    Plain,
    OpenAi,
    Azure,
    Bedrock,
    Vertex,
}

/// The providers that need no settings.
pub fn preset_names<'a>() -> impl Iterator<Item = &'a str> {
    PRESETS.iter().map(|preset| preset.name)
}

/// The first provider that looks for its key in this variable, unless its settings name another.
pub fn preset_with_key(variable: &str) -> Option<&'static str> {
    PRESETS.iter().find(|preset| preset.key_variables.contains(&variable)).map(|preset| preset.name)
}

impl Preset {
    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }
}

const PLAIN: Preset = Preset {
    name: "",
    protocol: None,
    service: Platform::Plain,
    base_url: "",
    url_variables: &[],
    root: None,
    key_variables: &[],
    key_header: ("authorization", "Bearer "),
    headers: &[],
    default_model: None,
    embedder: None,
    default_embedding_model: None,
    // No token is shorter than a byte, so this keeps within OpenAI's 300,000 tokens.
    embedding_batch_bytes: 300_000,
    vendor: "",
};

pub(crate) const OPENAI: Preset = Preset {
    name: "openai",
    protocol: Some(&ChatDialect::OpenAi),
    service: Platform::OpenAi,
    base_url: "https://api.openai.com/v1",
    url_variables: &["OPENAI_BASE_URL"],
    key_variables: &["OPENAI_API_KEY", "OPENAI_KEY"],
    default_model: Some("gpt-6-luna"),
    embedder: Some(EmbeddingApi::OpenAi),
    default_embedding_model: Some("text-embedding-3-small"),
    vendor: "openai",
    ..PLAIN
};

pub(crate) static PRESETS: &[Preset] = &[
    OPENAI,
    Preset { name: "openai-responses", protocol: Some(&Responses), service: Platform::Plain, ..OPENAI },
    Preset { name: "openai-chat", service: Platform::Plain, ..OPENAI },
    Preset {
        name: "anthropic",
        protocol: Some(&Anthropic),
        base_url: "https://api.anthropic.com/v1",
        url_variables: &["ANTHROPIC_BASE_URL"],
        root: Some("v1"),
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_KEY"],
        key_header: ("x-api-key", ""),
        headers: &[("anthropic-version", "2023-06-01")],
        default_model: Some("claude-haiku-4-5"),
        vendor: "anthropic",
        ..PLAIN
    },
    Preset {
        name: "gemini",
        protocol: Some(&Gemini),
        base_url: "https://generativelanguage.googleapis.com/v1beta",
        root: Some("v1beta"),
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GEMINI_KEY"],
        key_header: ("x-goog-api-key", ""),
        default_model: Some("gemini-flash-latest"),
        embedder: Some(EmbeddingApi::Gemini),
        default_embedding_model: Some("gemini-embedding-001"),
        vendor: "gemini",
        ..PLAIN
    },
    Preset {
        name: "ollama",
        protocol: Some(&Ollama),
        base_url: "http://localhost:11434/api",
        url_variables: &["OLLAMA_URL"],
        root: Some("api"),
        embedder: Some(EmbeddingApi::Ollama),
        default_embedding_model: Some("nomic-embed-text"),
        ..PLAIN
    },
    Preset {
        name: "mistral",
        protocol: Some(&ChatDialect::Mistral),
        base_url: "https://api.mistral.ai/v1",
        key_variables: &["MISTRAL_API_KEY", "MISTRAL_KEY"],
        default_model: Some("mistral-small-latest"),
        embedder: Some(EmbeddingApi::OpenAi),
        default_embedding_model: Some("mistral-embed"),
        // Mistral takes about 16,000 tokens, and few texts have under 2.5 bytes to a token.
        embedding_batch_bytes: 40_000,
        vendor: "mistral",
        ..PLAIN
    },
    Preset {
        name: "deepseek",
        protocol: Some(&ChatDialect::DeepSeek),
        base_url: "https://api.deepseek.com/v1",
        key_variables: &["DEEPSEEK_API_KEY", "DEEPSEEK_KEY"],
        default_model: Some("deepseek-flash"),
        vendor: "deepseek",
        ..PLAIN
    },
    Preset {
        name: "huggingface",
        protocol: Some(&ChatDialect::Compatible),
        base_url: "https://router.huggingface.co/v1",
        key_variables: &["HF_TOKEN", "HUGGINGFACE_KEY"],
        ..PLAIN
    },
    Preset {
        name: "cohere",
        protocol: Some(&ChatDialect::Cohere),
        base_url: "https://api.cohere.ai/compatibility/v1",
        key_variables: &["CO_API_KEY", "COHERE_API_KEY", "COHERE_KEY"],
        default_model: Some("command-a-03-2025"),
        embedder: Some(EmbeddingApi::OpenAi),
        default_embedding_model: Some("embed-multilingual-v3.0"),
        vendor: "cohere",
        ..PLAIN
    },
    Preset {
        name: "azure",
        protocol: Some(&ChatDialect::OpenAi),
        service: Platform::Azure,
        url_variables: &["AZURE_OPENAI_ENDPOINT"],
        key_variables: &["AZURE_OPENAI_API_KEY"],
        embedder: Some(EmbeddingApi::OpenAi),
        vendor: "azure",
        ..PLAIN
    },
    Preset {
        name: "openrouter",
        protocol: Some(&ChatDialect::OpenRouter),
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        embedder: Some(EmbeddingApi::OpenAi),
        vendor: "openrouter",
        ..PLAIN
    },
    Preset {
        name: "groq",
        protocol: Some(&ChatDialect::Groq),
        base_url: "https://api.groq.com/openai/v1",
        key_variables: &["GROQ_API_KEY"],
        default_model: Some("openai/gpt-oss-120b"),
        vendor: "groq",
        ..PLAIN
    },
    Preset {
        name: "bedrock",
        protocol: Some(&ChatDialect::Compatible),
        service: Platform::Bedrock,
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
        headers: &[("anthropic-version", "2023-06-01")],
        default_model: Some("anthropic.claude-haiku-4-5"),
        vendor: "bedrock",
        ..PLAIN
    },
    Preset {
        name: "vertex",
        protocol: Some(&Gemini),
        service: Platform::Vertex,
        base_url: "https://aiplatform.googleapis.com",
        key_variables: &["GOOGLE_VERTEX_API_KEY", "GOOGLE_API_KEY"],
        key_header: ("x-goog-api-key", ""),
        default_model: Some("gemini-3.8-flash"),
        vendor: "vertex",
        ..PLAIN
    },
    Preset {
        name: "scripted",
        default_model: Some("scripted"),
        default_embedding_model: Some("scripted"),
        ..PLAIN
    },
];
