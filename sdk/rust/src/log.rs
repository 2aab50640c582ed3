//! Messages for the run's trace. They count towards the call's output limit.

use std::fmt::Display;

use crate::bindings::imports::log::{Level, write};

/// Logs a detail that helps when tracing a fault.
pub fn debug(message: impl Display) {
    write(Level::Debug, &message.to_string());
}

/// Logs ordinary progress.
pub fn info(message: impl Display) {
    write(Level::Info, &message.to_string());
}

/// Logs something that may need attention.
pub fn warn(message: impl Display) {
    write(Level::Warn, &message.to_string());
}

/// Logs a failure. The call goes on.
pub fn error(message: impl Display) {
    write(Level::Error, &message.to_string());
}
