//! Crashes, pauses, replay and the store.
