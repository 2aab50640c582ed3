use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Error, Handle, Result, node, state, tool};

tenon_sdk::plugin! { name: "PLUGIN_NAME", tools: [greet], nodes: [measure] }

#[derive(Deserialize, JsonSchema)]
struct Person {
    /// Whom to greet.
    name: String,
}

/// Greets a person by name.
#[tool(idempotent)]
fn greet(person: Person) -> Result<String> {
    if person.name.is_empty() {
        return Err(Error::invalid_input("the name is empty").into());
    }
    Ok(format!("Hello, {}!", person.name))
}

#[derive(Deserialize, JsonSchema)]
struct Sample {
    text: String,
    /// The state key that receives the count.
    output_key: String,
}

#[derive(Handle)]
enum Length {
    Short,
    Long,
}

/// Counts the words of a text. Leaves by `long` if there are more than ten.
#[node(label = "Measure text")]
fn measure(sample: Sample) -> Result<Length> {
    let words = sample.text.split_whitespace().count();
    state::set(&sample.output_key, &words)?;
    Ok(if words > 10 { Length::Long } else { Length::Short })
}
