//! Seeded property tests of packing.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};
use tenon_base::{digest, digests_in};
use tenon_graph::Write;

use super::*;
use crate::Step;

/// A journal as it is written and as it is stored.
#[derive(Default)]
struct TestJournal {
    packer: Packer,
    written: Vec<Vec<u8>>,
    stored: Vec<Vec<u8>>,
}

impl TestJournal {
    /// A journal that is past its first line.
    fn begun() -> Self {
        let mut journal = Self::default();
        journal.commit(&[Entry::Cleared]);
        journal
    }

    fn commit(&mut self, entries: &[Entry]) {
        let (mut text, mut lines) = (PendingText::default(), Vec::new());
        for entry in entries {
            text.add(entry, false);
            lines.extend(serde_json::to_vec(entry).unwrap().into_iter().chain(*b"\n"));
        }
        assert_eq!(text.len(), lines.len());
        self.written.push(lines);
        self.stored.push(self.packer.pack(text));
    }

    fn resume(&mut self) {
        self.packer = Packer::default();
        self.packer.continue_after(&self.written);
    }

    /// Checks that the journal reads back as it was written, and returns its stored size.
    fn checked_size(&self) -> usize {
        assert!(unpack(self.stored.clone()).unwrap() == self.written);
        assert_eq!(unpacked_length(&self.stored).unwrap(), self.written.iter().map(Vec::len).sum::<usize>());
        self.stored.iter().map(Vec::len).sum()
    }
}

fn step(values: &[&Value]) -> Entry<'static> {
    Entry::Step(Step {
        frame: "".into(),
        visit: 0,
        node: "node".into(),
        node_type: "set_state".into(),
        handle: "default".into(),
        writes: values.iter().map(|value| Write::new("key", Value::clone(value))).collect(),
        time: 0,
        duration: 0,
        checkpoint: None,
        cached: false,
    })
}

fn any_item(rng: &mut Rng) -> Value {
    match rng.u8(..5) {
        0 => digest([rng.u8(..)]).into(),
        // These digests differ from each other in one digit, at which a match would end.
        1 => {
            let at = rng.usize(..64);
            format!("{}b{}", "a".repeat(at), "a".repeat(63 - at)).into()
        }
        2 => ["é\n\"\u{1a}", "abc", "x"][rng.usize(..3)].repeat(rng.usize(..300)).into(),
        _ => json!({ "id": rng.u32(..), "name": format!("Customer {}", rng.u8(..)) }),
    }
}

#[test]
fn any_journal_reads_back_whole_and_keeps_its_digests_findable() {
    for seed in 0..60 {
        let (mut rng, mut journal) = (Rng::with_seed(seed), TestJournal::default());
        let mut lists: Vec<Vec<Value>> =
            (0..3).map(|_| (0..rng.usize(..150)).map(|_| any_item(&mut rng)).collect()).collect();
        for _ in 0..12 {
            let entry = |_| {
                let list = &mut lists[rng.usize(..3)];
                let start = rng.usize(..=list.len());
                let removed = start..list.len().min(start + rng.usize(..3));
                list.splice(removed, (0..rng.usize(..3)).map(|_| any_item(&mut rng)));
                let value = Value::from(list.clone());
                match rng.u8(..3) {
                    0 => step(&[&value]),
                    1 => step(&[&value, &json!(1), &value]),
                    _ => Entry::File(value.to_string()),
                }
            };
            let entries: Vec<_> = (0..seed % 3 + 1).map(entry).collect();
            journal.commit(&entries);
            match rng.u8(..8) {
                0 => journal.resume(),
                1 if journal.stored.len() > 1 => {
                    journal.packer.retract();
                    drop((journal.stored.pop(), journal.written.pop()));
                }
                _ => {}
            }
        }
        journal.checked_size();
        let findable: HashSet<_> = journal.stored.iter().flat_map(|batch| digests_in(batch)).collect();
        let lost =
            journal.written.iter().flat_map(|batch| digests_in(batch)).find(|it| !findable.contains(it));
        assert_eq!(lost, None, "seed {seed}");
        let first_line =
            |batches: &[Vec<u8>]| batches[0].split(|byte| *byte == b'\n').next().map(<[u8]>::to_vec);
        assert!(first_line(&journal.stored) == first_line(&journal.written), "seed {seed}");
        for first in 0..journal.stored.len() {
            let later = &journal.stored[first..];
            assert_eq!(is_self_contained(later), unpack(later.to_vec()).is_ok(), "seed {seed}");
            let whole = unpack_after(journal.written[..first].to_vec(), later.to_vec());
            assert!(whole.unwrap() == journal.written, "seed {seed}");
        }
    }
}

#[test]
fn an_edited_list_costs_about_its_edits() {
    const EDITS: usize = 120;
    let items: [fn(usize) -> Value; 3] = [
        |id| json!({ "id": id, "name": format!("Customer {id}") }),
        |id| json!({ "id": id, "note": "the same in every record. ".repeat(12) }),
        |_| "the same item".into(),
    ];
    let places: [fn(&mut Rng, usize) -> usize; 3] = [|_, end| end, |_, _| 0, |rng, end| rng.usize(..=end)];
    for (kind, item) in items.into_iter().enumerate() {
        for place in places {
            let (mut rng, mut journal) = (Rng::with_seed(24), TestJournal::begun());
            let mut list: Vec<_> = (0..400).map(item).collect();
            for id in 0..EDITS {
                list.insert(place(&mut rng, list.len()), item(1000 + id));
                journal.commit(&[step(&[&list.clone().into()])]);
                if id % 50 == 49 {
                    journal.resume();
                }
            }
            let (stored, whole) = (journal.checked_size(), Value::from(list).to_string().len());
            assert!(stored < whole + 400 * EDITS, "{stored} bytes for a list of {whole}, of kind {kind}");
        }
    }
}

#[test]
fn a_list_of_earlier_values_costs_only_references() {
    let (mut rng, mut journal) = (Rng::with_seed(24), TestJournal::begun());
    let texts: Vec<Value> =
        (0..100).map(|_| (0..5000).map(|_| rng.alphanumeric()).collect::<String>().into()).collect();
    texts.iter().for_each(|text| journal.commit(&[step(&[text])]));
    journal.commit(&[step(&[&texts.into()])]);
    assert!(journal.checked_size() < 550_000, "{}", journal.checked_size());
}

#[test]
fn text_that_is_full_of_near_matches_is_searched_only_in_part() {
    let (mut rng, mut journal) = (Rng::with_seed(24), TestJournal::begun());
    let blocks: Vec<String> = (0..50).map(|_| (0..256).map(|_| rng.char('g'..='z')).collect()).collect();
    let mut shuffled = || (0..4000).map(|_| &*blocks[rng.usize(..50)]).collect::<String>();
    let tail = (0..1 << 16).map(|number| format!("{number:x} ")).collect::<String>();
    for _ in 0..2 {
        journal.commit(&[step(&[&(shuffled() + &tail).into()])]);
    }
    journal.checked_size();
    // A full search would look up each byte, and find a match for each block. The tail is found even so.
    let second = &journal.stored[2];
    assert!(parts(second).count() < 1000, "{} references", parts(second).count());
    assert!(second.len() < journal.written[2].len() - tail.len());
}

#[test]
fn a_damaged_reference_is_an_error() {
    let huge = format!("1,{}", usize::MAX);
    for reference in ["9,1", "4,4", "0,1", &huge] {
        let batches = vec![b"abc".to_vec(), format!("d\u{1a}{reference}\u{1a}").into_bytes()];
        assert!(unpack(batches).is_err(), "{reference}");
    }
    let malformed = unpack(vec![b"\x1a1;2\x1a\n".to_vec()]).unwrap();
    assert!(crate::parse(&malformed).next().unwrap().is_err());
}

#[test]
fn a_journal_that_expands_beyond_the_machine_is_refused_before_it_takes_memory() {
    let reference = |distance: usize, length: usize| format!("\u{1a}{distance},{length}\u{1a}").into_bytes();
    // The first batch doubles itself to a megabyte, and each later one repeats the one before it.
    let doubling = (0..20).flat_map(|power| reference(1 << power, 1 << power));
    let mut batches = vec![b"x".iter().copied().chain(doubling).collect::<Vec<_>>()];
    batches.push(reference(1 << 20, 1 << 20).repeat(64));
    assert_eq!(unpack(batches.clone()).unwrap().concat().len(), 65 << 20);
    batches.extend(vec![reference(64 << 20, 64 << 20); MemoryAccount::machine_bytes() >> 26]);
    assert!(unpack(batches).unwrap_err().is_shortage());
    assert!(unpacked_length(&vec![reference(1, usize::MAX); 2]).unwrap_err().is_shortage());
}
