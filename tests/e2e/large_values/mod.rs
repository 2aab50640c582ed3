//! Large values, and what they add to a journal.
