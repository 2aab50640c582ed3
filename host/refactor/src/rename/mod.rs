//! Plans renames.

mod definition;
mod former_names;
mod handle;
mod variable;

use tenon_base::{Result, refused};
use tenon_graph::Language;

pub(crate) use self::definition::plan as definition;
pub(crate) use self::handle::plan as handle;
pub(crate) use self::variable::plan as variable;
use crate::Plan;
use crate::rewrite::{Replacement, rewrite};
use crate::roles::Role;
use crate::sources::{Source, Sources};
use crate::usages::{Meaning, NameUsage};

pub(crate) const OTHER_STORES: &str =
    "A profile has a store of its own. Only the data and variables in the store of this process are reached.";

/// The new text of each file in which the name can be followed. The other usages become the plan's mentions.
/// A setting or an approval must never be left behind, so one that cannot be followed refuses the rename.
fn follow<'a>(usages: &[NameUsage<'a>], to: &str, plan: &mut Plan) -> Result<Vec<(&'a Source, String)>> {
    let mut texts = Vec::new();
    for in_file in usages.chunk_by(|a, b| a.source.file == b.source.file) {
        let source = in_file[0].source;
        let replacements: Vec<_> = in_file.iter().filter_map(|usage| replacement(usage, to)).collect();
        let text = match replacements.is_empty() {
            true => None,
            false => rewrite(&source.file, &source.text, source.scalars(), &replacements),
        };
        for usage in in_file.iter().filter(|usage| text.is_none() || replacement(usage, to).is_none()) {
            check_may_stay(usage)?;
            plan.mentions.push(usage.mention("changing it would repeat a key, or change a YAML alias of it"));
        }
        texts.extend(text.map(|text| (source, text)));
    }
    Ok(texts)
}

fn replacement(usage: &NameUsage, to: &str) -> Option<Replacement> {
    let text = match usage.meaning {
        Meaning::Certain => to.to_owned(),
        Meaning::Underscored => to.replace('-', "_"),
        Meaning::Identifier => tenon_toolbox::identifier(to, Language::Js),
        Meaning::Ambiguous | Meaning::Possible(_) => return None,
    };
    Some(Replacement { scalar: usage.scalar, range: usage.range.clone(), text })
}

fn check_may_stay(usage: &NameUsage) -> Result<()> {
    let decides_access =
        usage.role == Some(Role::Approval) || (usage.is_in_settings() && !usage.is_scripted());
    match usage.meaning {
        Meaning::Possible(_) => Ok(()),
        _ if !decides_access => Ok(()),
        Meaning::Ambiguous => Err(refused!(Conflict,
            "{} applies to another definition of the same name too", usage.place();
            "take it out, rename, and then write it for each of the two"
        )),
        _ => Err(refused!(Conflict,
            "{} cannot be changed without changing something else", usage.place();
            "write the name there without a YAML anchor or an escape"
        )),
    }
}

fn check_differs(name: &str, to: &str) -> Result<()> {
    if name == to {
        Err(refused!(Invalid, "`{name}` is its name already"; "choose another name"))
    } else {
        Ok(())
    }
}

pub(crate) fn note_unreadable(sources: &Sources, plan: &mut Plan) {
    let note = |file| format!("`{file}` cannot be read, and was not searched.");
    plan.notes.extend(sources.unreadable.iter().map(note));
}
