//! Grants and egress through the public API. Requests go only to servers that a test starts.

mod credentials;
mod grants;
mod matching;
mod messages;
mod needs;
mod redirects;
mod sending;
mod services;
mod support;
mod vault;
