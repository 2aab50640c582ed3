//! Tenon's built-in toolkits, under Studio's tool and argument names.
//!
//! Every tool is a pure function of its input and of the clock that its caller passes.
//!
//! ```
//! let calculator = tenon_toolkit::toolkit("calculator").unwrap();
//! let sum = calculator.tools.iter().find(|tool| tool.name == "sum").unwrap();
//! let input = serde_json::json!({"number1": 2, "number2": 3});
//! assert_eq!(sum.call(&input, &|| 0).unwrap(), 5);
//! ```

mod arguments;
mod calculator;
mod calendar;
mod number;
mod tool;

use std::sync::LazyLock;

pub use tool::BuiltInTool;

/// The toolkits' names, which follow `toolkit:` in a ref.
pub const KEYS: &[&str] = &["calculator", "calendar"];

/// The toolkit of this key, if it is one of [`KEYS`].
pub fn toolkit(key: &str) -> Option<&'static Toolkit> {
    static CALCULATOR: LazyLock<Toolkit> = LazyLock::new(calculator::toolkit);
    static CALENDAR: LazyLock<Toolkit> = LazyLock::new(calendar::toolkit);
    match key {
        "calculator" => Some(&CALCULATOR),
        "calendar" => Some(&CALENDAR),
        _ => None,
    }
}

/// Tools that belong together.
#[derive(Debug)]
pub struct Toolkit {
    /// Advice on using the tools, for the system prompt.
    pub guidelines: &'static str,
    /// The tools, in the order in which they are offered.
    pub tools: Vec<BuiltInTool>,
}
