//! Checks a graph's structure: its start and stops, forks, reachability and cycles.

use std::collections::HashSet;

use super::{Action, Edge, Node, NodeIndex};
use crate::{Location, Report};

/// Returns the first node to run.
pub(super) fn check(
    nodes: &[Node],
    has_broken_edges: bool,
    location: &Location,
    report: &Report,
) -> Option<NodeIndex> {
    for node in nodes {
        check_node(node, report);
    }
    check_joins(nodes, report);
    (0..nodes.len()).for_each(|index| check_branches(nodes, index, report));
    if nodes.iter().all(|node| node.kind != "stop") {
        location.error("there is no `stop` node", "add one where the run should end");
    }
    let mut starts = (0..nodes.len()).filter(|index| nodes[*index].kind == "start");
    let Some(start) = starts.next() else {
        location.error("there is no `start` node", "add one, with `next` naming the first step");
        return None;
    };
    for extra in starts {
        report.at(&nodes[extra].pointer).error("this is a second `start` node", "keep one");
    }
    // A misspelt edge would make all that follows it look unreachable.
    if !has_broken_edges {
        check_reach(nodes, start, report);
    }
    nodes[start].next("default")
}

fn check_node(node: &Node, report: &Report) {
    let waits = matches!(node.action, Action::Human { .. } | Action::Wait { .. });
    if waits && node.catches_timeout() && node.deadline().is_none() {
        let message = format!("`{}` has no deadline, so it never leaves by `timeout`", node.id);
        report.at(&node.pointer).warn(message, "give it `timeout_ms`");
    }
    if let Some(handles) = node.action.handles() {
        node.check_handles(&handles, report);
    }
    let (id, location) = (&node.id, report.at(&node.pointer));
    match node.action {
        Action::Fork { .. } if node.branches().next().is_none() => {
            location.error(
                format!("the fork `{id}` has no branches"),
                "add a handle for each, as in `next: {a: ID, b: ID}`",
            );
        }
        Action::Each(_) if node.next("item").is_none() => {
            location.error(
                format!("`{id}` has nothing to do for each element"),
                "lead its `item` handle to a node",
            );
        }
        _ => {}
    }
}

/// Warns of a branch that continues into nodes that should run only after all the branches.
fn check_branches(nodes: &[Node], index: NodeIndex, report: &Report) {
    let (node, after) = (&nodes[index], nodes[index].next("default"));
    let (firsts, end, forbidden, help): (Vec<_>, _, _, _) = match node.action {
        Action::Fork { join } => (
            node.branches().map(|(_, first)| first).collect(),
            join,
            Some(index),
            "lead the branch to the join",
        ),
        Action::Each(_) => (
            node.next("item").into_iter().collect(),
            index,
            after,
            "leave out the `next` of the branch's last node",
        ),
        _ => return,
    };
    let (mut seen, mut waiting) = (HashSet::from([end]), firsts);
    while let Some(reached) = waiting.pop() {
        if Some(reached) == forbidden && nodes[reached].kind != "stop" && nodes[reached].kind != "join" {
            let message = format!("a branch of `{}` runs on to `{}`", node.id, nodes[reached].id);
            return report.at(&node.pointer).warn(message, help);
        }
        if seen.insert(reached) {
            // The branches of a nested `fork` or `each` are checked separately.
            let is_outer = |edge: &&Edge| {
                !matches!(nodes[reached].action, Action::Fork { .. } | Action::Each(_))
                    || edge.handle == "default"
            };
            waiting.extend(nodes[reached].edges.iter().filter(is_outer).map(|edge| edge.target));
        }
    }
}

fn check_joins(nodes: &[Node], report: &Report) {
    let forks = nodes.iter().filter(|node| node.kind == "fork");
    let paired: HashSet<_> = forks.filter_map(|fork| fork.next("default")).collect();
    for (_, join) in
        nodes.iter().enumerate().filter(|(index, node)| node.kind == "join" && !paired.contains(index))
    {
        let help = "lead the `default` handle of a `fork` to it";
        report.at(&join.pointer).error(format!("the join `{}` belongs to no fork", join.id), help);
    }
}

fn check_reach(nodes: &[Node], start: NodeIndex, report: &Report) {
    let reached = reach(nodes, [start], |_| true);
    let stops = || nodes.iter().zip(&reached).filter(|(node, _)| node.kind == "stop");
    if stops().next().is_some() && !stops().any(|(_, reached)| *reached) {
        report
            .at(&nodes[start].pointer)
            .error("no path leads from `start` to a `stop`", "add the missing edge");
    }
    for (node, _) in nodes.iter().zip(&reached).filter(|(node, reached)| !node.is_only_a_tool && !**reached) {
        let message = format!("nothing leads to `{}`", node.id);
        report.at(&node.pointer).warn(message, "add an edge to it, or remove it");
    }
}

pub(super) fn check_dead_ends(nodes: &[Node], report: &Report) {
    let reached = reach(nodes, nodes.iter().position(|node| node.kind == "start"), |_| true);
    let branches = nodes.iter().flat_map(|node| node.edges.iter().filter(|edge| node.may_branch_at(edge)));
    let in_branch = reach(nodes, branches.map(|edge| edge.target), |node| node.kind != "each");
    for (index, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_only_a_tool) {
        if reached[index] && !node.has_successor() && !in_branch[index] && node.kind != "stop" {
            report.at(&node.pointer).warn_of_dead_end(format!("`{}`", node.id), "give it a `next`");
        }
    }
}

/// Which nodes can be reached from `starts`, following only the edges of nodes that `passes` accepts.
fn reach(
    nodes: &[Node],
    starts: impl IntoIterator<Item = NodeIndex>,
    passes: fn(&Node) -> bool,
) -> Vec<bool> {
    let mut reached = vec![false; nodes.len()];
    let mut waiting: Vec<_> = starts.into_iter().collect();
    while let Some(index) = waiting.pop() {
        if !std::mem::replace(&mut reached[index], true) && passes(&nodes[index]) {
            waiting.extend(nodes[index].edges.iter().map(|edge| edge.target));
        }
    }
    reached
}

/// Finds unbounded cycles by depth-first search. The search follows no edge out of a `loop`, and none into
/// the branch of an `each` or a custom node, because such a branch may lead back to its node.
pub(super) fn check_cycles(nodes: &[Node], report: &Report) {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Unseen,
        OnPath,
        Done,
    }
    let edges_of = |index: NodeIndex| {
        let node = &nodes[index];
        node.edges.iter().filter(move |edge| node.kind != "loop" && !node.may_branch_at(edge))
    };
    let mut visits = vec![Visit::Unseen; nodes.len()];
    for root in 0..nodes.len() {
        let mut path = Vec::from_iter((visits[root] == Visit::Unseen).then(|| (root, edges_of(root))));
        while let Some((index, edges)) = path.last_mut() {
            let (index, edge) = (*index, edges.next());
            visits[index] = Visit::OnPath;
            match edge {
                Some(Edge { target, .. }) if visits[*target] == Visit::Unseen => {
                    path.push((*target, edges_of(*target)))
                }
                Some(Edge { target, pointer, .. }) if visits[*target] == Visit::OnPath => {
                    report.at(pointer).error(
                        format!(
                            "the edge from `{}` to `{}` closes a cycle that passes no `loop`",
                            nodes[index].id, nodes[*target].id
                        ),
                        "put a `loop` node on the cycle, so that it ends",
                    )
                }
                Some(_) => {}
                None => {
                    visits[index] = Visit::Done;
                    path.pop();
                }
            }
        }
    }
}
