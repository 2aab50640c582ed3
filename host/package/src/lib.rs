//! Fetches, publishes, signs and locks Tenon's plugins.
