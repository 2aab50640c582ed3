# Turns LiteLLM's table of models into host/model/data/models.tsv. scripts/update-models runs it.

# Ollama is left out, since each server sets its own windows.
def vendor: {
    openai: "openai", anthropic: "anthropic", gemini: "gemini", mistral: "mistral", deepseek: "deepseek",
    cohere: "cohere", cohere_chat: "cohere", azure: "azure", openrouter: "openrouter", groq: "groq",
    bedrock_mantle: "bedrock", vertex_ai: "vertex", "vertex_ai-language-models": "vertex",
    "vertex_ai-embedding-models": "vertex"
}[.litellm_provider // ""];

def without_provider: sub("^(openai|gemini|mistral|deepseek|cohere|azure|azure_ai|openrouter|groq|bedrock_mantle|vertex_ai)/"; "");

# LiteLLM writes 0 for a price that it does not know.
def per_million: if . and . > 0 then . * 1e12 | round / 1e6 else null end;

# A price that cannot be right is left out, so that `tenon check` asks for it.
def prices($tier):
    (.["input_cost_per_token" + $tier] | per_million) as $prompt
    | (if .mode == "embedding" then 0 else .["output_cost_per_token" + $tier] | per_million end) as $completion
    | (.["cache_read_input_token_cost" + $tier] | per_million) as $read
    | (.["cache_creation_input_token_cost" + $tier] | per_million) as $write
    | if $prompt and $completion and $prompt <= (if .mode == "embedding" then 5 else 500 end) and $completion <= 2000
      then [$prompt, $completion, ($read | select(. <= $prompt)) // null, ($write | select(. >= $prompt)) // null]
      else [null, null, null, null] end;

def long_prompt_thousands:
    [keys[] | capture("^input_cost_per_token_above_(?<size>[0-9]+)k_tokens$").size | tonumber] | min;

# Search and audio models often list no endpoints, or list one that takes no audio.
def endpoint($vendor; $model):
    if .mode == "embedding" then "embeddings"
    elif $vendor | IN("openai", "azure", "bedrock") | not then null
    elif $model | startswith("anthropic.") then null
    elif $model | test("-search-|audio") then "chat"
    elif .supported_endpoints // ["/v1/responses"] | any(. == "/v1/responses") then "responses"
    else "chat" end;

def refused_levels:
    . as $row
    | [("none", "low", "medium", "high") | . as $level | select(
        $row["supports_\($level)_reasoning_effort"] == false
        or ($level == "none" and $row.thinking_always_on)
        or ($row.reasoning_effort_levels // [$level] | any(. == $level) | not))]
    | join(",");

# LiteLLM leaves out most abilities that a model lacks.
def reasons:
    if .supports_reasoning != null then .supports_reasoning
    elif .reasoning_effort_levels then true
    elif .supports_none_reasoning_effort != null then null
    else false end;

[to_entries[]
    | .key as $key | .value
    | select(.mode | IN("chat", "responses", "embedding"))
    | (vendor // empty) as $vendor
    | ($key | without_provider) as $model
    # A further slash marks a region's own price, or a model that the preset cannot reach.
    | select(($vendor | IN("groq", "openrouter")) or ($model | contains("/") | not))
    | long_prompt_thousands as $long
    | prices("") as $usual
    | prices("_above_\($long)k_tokens") as $higher
    | {vendor: $vendor,
       model: $model,
       window: .max_input_tokens,
       max_output: (if .mode == "embedding" then null else .max_output_tokens end),
       prompt_price: $usual[0], completion_price: $usual[1], cache_read_price: $usual[2], cache_write_price: $usual[3],
       long_prompt: (if $higher[0] then $long * 1000 else null end),
       long_prompt_price: $higher[0], long_completion_price: $higher[1],
       long_cache_read_price: $higher[2], long_cache_write_price: $higher[3],
       retires: .deprecation_date,
       successor: (.successor_model // "" | without_provider),
       endpoint: endpoint($vendor; $model),
       path: (if $vendor != "bedrock" or ($model | startswith("anthropic.")) then null
              elif .use_openai_responses_path then "/openai/v1" else "/v1" end),
       reasons: reasons,
       default_level: .default_reasoning_effort,
       refused_levels: refused_levels,
       sampling: .supports_sampling_params,
       adaptive_thinking: (if $model | contains("claude") then .supports_adaptive_thinking // false else null end),
       forced_tools: .supports_forced_tool_use,
       is_bare: ($key == $model)}]
# This also sorts the rows, which the host's binary search needs. A row with a provider's prefix wins over one without.
| group_by([.vendor, .model]) | map(min_by(.is_bare) | del(.is_bare))
| "# Written by scripts/update-models on \($date) from the table in LiteLLM \($version), under the MIT licence in LICENSE.",
  "# Sizes are in tokens, and prices in US dollars for a million tokens. An empty cell means that the source does not say.",
  (.[0] | keys_unsorted | @tsv),
  (.[] | [.[]] | @tsv | sub("\t+$"; ""))
