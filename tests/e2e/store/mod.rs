//! Who owns stored data, and how the store bears damage and outages.

mod damage;
mod outages;
mod owners;
mod retention;
