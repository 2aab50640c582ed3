//! Renaming and deleting a project's definitions.
