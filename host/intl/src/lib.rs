//! Locales, time zones and calendars for guests.
