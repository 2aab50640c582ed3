//! What a call observed besides its effects: the clock, randomness, settings, and the order of completions.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

/// Values in order, each with how often in a row it was read, so that a busy wait takes little space.
type RunLengths<T> = Vec<(T, u64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observations {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    clock: RunLengths<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    seeds: RunLengths<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    completions: RunLengths<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    settings: Vec<(String, String)>,
}

/// How many clock readings, seeds and completions a call has observed.
#[derive(Clone, Copy, Debug, Default)]
pub struct ObservationCounts([u64; 3]);

impl Observations {
    pub fn is_empty(&self) -> bool {
        self.clock.is_empty()
            && self.seeds.is_empty()
            && self.completions.is_empty()
            && self.settings.is_empty()
    }

    /// Appends `more`, and moves `counts` past it.
    pub fn extend(&mut self, more: &Self, ObservationCounts(counts): &mut ObservationCounts) {
        counts[0] += append(&mut self.clock, &more.clock);
        counts[1] += append(&mut self.seeds, &more.seeds);
        counts[2] += append(&mut self.completions, &more.completions);
        self.settings.extend_from_slice(&more.settings);
    }
}

fn append<T: Clone>(runs: &mut RunLengths<T>, more: &RunLengths<T>) -> u64 {
    runs.extend_from_slice(more);
    more.iter().map(|(_, count)| count).sum()
}

/// Replays what a call observed before, and records what the call observes for the first time.
#[derive(Default)]
pub struct ObservationRecorder {
    pub clock: Recorder<u64>,
    pub seeds: Recorder<String>,
    pub completions: Recorder<u32>,
    pub settings: SettingsRecorder,
}

impl ObservationRecorder {
    /// `own` is what this attempt has recorded. After `own`, the call gets an earlier attempt's
    /// observations, up to the given counts.
    pub fn new(
        own: &Observations,
        (earlier, ObservationCounts(until)): (&Observations, ObservationCounts),
    ) -> Self {
        Self {
            clock: Recorder::new(&own.clock, &earlier.clock, until[0]),
            seeds: Recorder::new(&own.seeds, &earlier.seeds, until[1]),
            completions: Recorder::new(&own.completions, &earlier.completions, until[2]),
            settings: SettingsRecorder {
                own: own.settings.iter().cloned().collect(),
                earlier: earlier.settings.iter().cloned().collect(),
                unsaved: Vec::new(),
            },
        }
    }

    pub fn take_unsaved(&mut self) -> Observations {
        Observations {
            clock: std::mem::take(&mut self.clock.unsaved),
            seeds: std::mem::take(&mut self.seeds.unsaved),
            completions: std::mem::take(&mut self.completions.unsaved),
            settings: std::mem::take(&mut self.settings.unsaved),
        }
    }
}

/// The settings that a call read. They are found by name, so that no setting is mistaken for another.
#[derive(Default)]
pub struct SettingsRecorder {
    own: HashMap<String, String>,
    earlier: HashMap<String, String>,
    unsaved: Vec<(String, String)>,
}

impl SettingsRecorder {
    pub fn read<E>(&mut self, name: &str, live: impl FnOnce() -> Result<String, E>) -> Result<String, E> {
        if let Some(value) = self.own.get(name) {
            return Ok(value.clone());
        }
        let value = self.earlier.remove(name).map_or_else(live, Ok)?;
        self.own.insert(name.to_owned(), value.clone());
        self.unsaved.push((name.to_owned(), value.clone()));
        Ok(value)
    }
}

#[derive(Default)]
pub struct Recorder<T> {
    recalled: VecDeque<(T, u64)>,
    /// How many of the coming reads the journal already holds.
    saved: u64,
    unsaved: RunLengths<T>,
}

impl<T: Clone + PartialEq> Recorder<T> {
    fn new(own: &RunLengths<T>, earlier: &RunLengths<T>, until: u64) -> Self {
        let saved = own.iter().map(|(_, count)| count).sum();
        let mut recalled = VecDeque::from(own.clone());
        let mut start = 0;
        for (value, count) in earlier {
            let replayed = (start + count).min(until).saturating_sub(start.max(saved));
            recalled.extend((replayed > 0).then(|| (value.clone(), replayed)));
            start += count;
        }
        Self { recalled, saved, unsaved: RunLengths::new() }
    }

    pub fn recall(&mut self) -> Option<T> {
        let (value, count) = self.recalled.front_mut()?;
        let value = value.clone();
        *count = count.saturating_sub(1);
        if *count == 0 {
            self.recalled.pop_front();
        }
        Some(value)
    }

    pub fn note(&mut self, value: T) {
        match self.unsaved.last_mut() {
            _ if self.saved > 0 => self.saved -= 1,
            Some((last, count)) if *last == value => *count += 1,
            _ => self.unsaved.push((value, 1)),
        }
    }

    pub fn read(&mut self, live: impl FnOnce() -> T) -> T {
        let value = self.recall().unwrap_or_else(live);
        self.note(value.clone());
        value
    }
}
