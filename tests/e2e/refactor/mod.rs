//! Renaming and deleting definitions.
