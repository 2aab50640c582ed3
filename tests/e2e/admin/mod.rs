//! The operator's changes to the settings over HTTP.
