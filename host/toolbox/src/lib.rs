//! What a model sees of an agent's tools, and how its arguments and their results are read. There is no I/O.

mod declarations;
mod file_schema;
mod output;
mod result_files;
mod tool_set;
mod types;

pub use self::declarations::Presentation;
pub use self::file_schema::is_file;
pub use self::output::{Edits, Printed, code_failure, code_result, shown_arguments};
pub use self::result_files::{blank_keys, take_files};
pub use self::tool_set::{BoundTool, ToolSet};
pub use self::types::identifier;
