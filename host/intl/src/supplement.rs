//! The CLDR data that ICU4X lacks, such as the patterns for `Intl`'s choice of date fields.
//!
//! `scripts/update-locales` writes the table, and `data/supplement.mjs` describes it.

use std::collections::HashMap;
use std::iter::successors;
use std::sync::LazyLock;

use icu::locale::{LanguageIdentifier, LocaleExpander};

use crate::Result;
use crate::locales::Tag;

type Sections = HashMap<&'static str, &'static str>;

static LOCALES: LazyLock<HashMap<&str, Sections>> = LazyLock::new(|| {
    let mut locales = HashMap::<_, Sections>::new();
    for row in include_str!("../data/supplement.tsv").lines() {
        if let [locale, name, section] = row.splitn(3, '\t').collect::<Vec<_>>()[..] {
            locales.entry(locale).or_default().insert(name, section);
        }
    }
    locales
});

pub fn covers(id: &LanguageIdentifier) -> bool {
    !id.language.is_unknown() && nearest(id).is_some()
}

/// A JSON array of a section's objects, from the root to the locale. Later objects override earlier ones.
pub fn section((tag, name): (Tag, String)) -> Result<String> {
    let lineage = successors(nearest(&tag.0.id), |locale| LOCALES.get(locale.get("parent")?));
    let mut objects: Vec<&str> = lineage.filter_map(|locale| locale.get(name.as_str()).copied()).collect();
    objects.reverse();
    Ok(format!("[{}]", objects.join(",")))
}

fn nearest(id: &LanguageIdentifier) -> Option<&'static Sections> {
    let mut id = id.clone();
    LocaleExpander::new_extended().maximize(&mut id);
    let (language, script, region) = (id.language, id.script?, id.region?);
    let names = [
        format!("{language}-{script}-{region}"),
        format!("{language}-{script}"),
        format!("{language}-{region}"),
        language.to_string(),
    ];
    names.iter().find_map(|name| LOCALES.get(name.as_str()))
}
