//! The operator's changes to a project's settings.
