//! These replace the standard macros, whose output `wasm32-unknown-unknown` discards.

/// Writes to the run's log.
#[macro_export]
macro_rules! println {
    () => { $crate::prelude::log::info("") };
    ($($arguments:tt)+) => { $crate::prelude::log::info(::std::format!($($arguments)+)) };
}

/// Writes a warning to the run's log.
#[macro_export]
macro_rules! eprintln {
    () => { $crate::prelude::log::warn("") };
    ($($arguments:tt)+) => { $crate::prelude::log::warn(::std::format!($($arguments)+)) };
}

/// As [`println!`]: the log has no half lines.
#[macro_export]
macro_rules! print {
    ($($arguments:tt)+) => { $crate::println!($($arguments)+) };
}

/// As [`eprintln!`].
#[macro_export]
macro_rules! eprint {
    ($($arguments:tt)+) => { $crate::eprintln!($($arguments)+) };
}

/// Logs each expression with its value, and returns the values.
#[macro_export]
macro_rules! dbg {
    ($expression:expr $(,)?) => {
        match $expression {
            value => {
                $crate::println!("{} = {:?}", ::std::stringify!($expression), &value);
                value
            }
        }
    };
    ($($expression:expr),* $(,)?) => { ($($crate::dbg!($expression)),*) };
}
