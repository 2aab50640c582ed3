//! Shows a plugin to the person who decides on it. Each untrusted text stays within one line, so that it
//! cannot pass for a line of Tenon's.

use tenon::{Need, PluginReport, Proposal, Signed};

use super::brief;

const MAX_LISTED: usize = 200;

pub fn report(plugin: &PluginReport) -> String {
    let signature = match &plugin.signature {
        Signed::Unsigned => "none".to_owned(),
        Signed::Unknown(id) => format!("not checked: [signers] in tenon.toml does not name the key {id}"),
        Signed::Verified(signer) => format!("verified, by {signer}"),
    };
    let offer = |name: &str, description: &str| format!("{}  {}", brief(name, 64), brief(description, 100));
    let need = |need: &Need| {
        let granted =
            need.granted.map(|is_granted| if is_granted { "  (granted)" } else { "  (not granted)" });
        format!(
            "{}  to {}{}",
            brief(&need.id, 320),
            brief(&need.description, 320),
            granted.unwrap_or_default()
        )
    };
    let imports: Vec<_> = plugin.imports.iter().map(String::as_str).collect();
    let sections = [
        ("Source", vec![brief(&plugin.source, 1000)]),
        ("Digest", vec![format!("{} ({})", plugin.digest, indicatif::DecimalBytes(plugin.bytes as u64))]),
        ("Signature", vec![signature]),
        ("Tools", plugin.tools.iter().map(|tool| offer(&tool.name, &tool.description)).collect()),
        ("Nodes", plugin.nodes.iter().map(|node| offer(&node.name, &node.description)).collect()),
        (
            "Imports",
            vec![if imports.is_empty() {
                "nothing that reaches outside".to_owned()
            } else {
                imports.join(", ")
            }],
        ),
        (
            "Needs",
            if plugin.needs.is_empty() {
                vec!["nothing".to_owned()]
            } else {
                plugin.needs.iter().map(need).collect()
            },
        ),
        ("Notes", plugin.notes.iter().map(|note| brief(note, 400)).collect()),
    ];
    let mut text =
        format!("{} {}  {}", brief(&plugin.name, 64), plugin.version, brief(&plugin.description, 200));
    for (label, mut lines) in sections {
        let more = lines.split_off(lines.len().min(MAX_LISTED)).len();
        lines.extend((more > 0).then(|| format!("and {more} more")));
        for (index, line) in lines.iter().enumerate() {
            text = format!("{}\n  {:<11}{line}", text.trim_end(), if index == 0 { label } else { "" });
        }
    }
    text
}

pub fn changes(proposal: &Proposal) -> String {
    let name = &proposal.plugin.name;
    match &proposal.changes[..] {
        _ if proposal.is_current() => format!("{name} is up to date."),
        [] => report(&proposal.plugin),
        changes => {
            changes.iter().fold(name.clone(), |text, change| format!("{text}\n  {}", brief(change, 400)))
        }
    }
}

pub fn question(name: &str, need: &Need) -> String {
    let help = if need.help.is_empty() {
        String::new()
    } else {
        format!("Its author says: {}\n", brief(&need.help, 200))
    };
    format!("{help}May {name} {}? [y/N] ", brief(&need.description, 320))
}
