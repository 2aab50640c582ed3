//! Studio's worked cases, and seeded property tests of the parsers and the validator.

mod cases;
mod documents;
mod numbers;
mod rules;
mod schemas;
mod state;
mod support;
mod templates;
mod validator;
mod webhooks;
