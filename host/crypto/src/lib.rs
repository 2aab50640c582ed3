//! Cryptography for guests.
