//! The order of a run, as a value: what waits for what, and which tests share a scan.

use super::prepare::inputs;
use super::{Request, Task, shared_scan};
use crate::HashMap;
use crate::graph::{NodeSet, members};
use crate::manifest::{Kind, NodeId};

/// Has a step for every node of the project. One that is not selected has no nodes of its own, and
/// only passes on the order and the skipping.
pub struct Plan {
    pub steps: Vec<Step>,
}

#[derive(Default)]
pub struct Step {
    /// One node, or the tests of one relation that a single scan answers.
    pub nodes: Vec<NodeId>,
    pub waits_for: usize,
    pub unblocks: Vec<NodeId>,
    /// Of the steps that are ready, the lowest goes first.
    pub rank: i64,
}

impl Plan {
    pub fn new(request: &Request) -> Plan {
        let (globals, manifest) = (&request.parsed.globals, &request.parsed.manifest);
        let mut plan = Plan { steps: manifest.iter().map(|_| Step::default()).collect() };
        let mut scans: HashMap<NodeId, NodeId> = HashMap::default();
        for (id, node) in manifest.iter() {
            let is_selected = request.selected.contains(id.index());
            if is_selected && (!node.is_ephemeral() || matches!(request.task, Task::Show(_))) {
                let shares =
                    request.task == Task::Execute && shared_scan::can_share_scan(node, globals);
                let leader = if shares { *scans.entry(node.parents[0]).or_insert(id) } else { id };
                plan.steps[leader.index()].nodes.push(id);
                if leader != id {
                    continue;
                }
            }
            inputs(manifest, id).into_iter().for_each(|parent| plan.order(parent, id));
            if is_selected && request.tests_gate {
                plan.gate(request, id);
            }
        }
        plan.rank(globals.target.threads > 1);
        plan
    }

    pub fn len(&self) -> usize {
        self.steps.iter().map(|step| step.nodes.len()).sum()
    }

    fn order(&mut self, first: NodeId, then: NodeId) {
        self.steps[first.index()].unblocks.push(then);
        self.steps[then.index()].waits_for += 1;
    }

    /// A unit test goes before its model. A data test goes before whatever is built from all that it tests.
    fn gate(&mut self, request: &Request, id: NodeId) {
        let (dag, manifest) = (request.dag, &request.parsed.manifest);
        let held: Vec<NodeId> = match (manifest[id].kind, &manifest[id].parents[..]) {
            (Kind::UnitTest, models) => {
                return models.iter().for_each(|model| self.order(id, *model));
            }
            (Kind::Test, [parent]) => dag.children(*parent).collect(),
            (Kind::Test, parents) => {
                let below = |parent: &NodeId| {
                    dag.with_descendants(&dag.set_of(dag.children(*parent)), usize::MAX)
                };
                let below_all =
                    parents.iter().map(below).reduce(|a, b| &a & &b).unwrap_or(NodeSet::new());
                members(&below_all)
                    .filter(|node| {
                        !manifest[*node]
                            .parents
                            .iter()
                            .any(|parent| below_all.contains(parent.index()))
                    })
                    .collect()
            }
            _ => return,
        };
        for node in held.into_iter().filter(|node| manifest[*node].kind.is_refable()) {
            self.order(id, node);
            dag.children(node)
                .filter(|child| manifest[*child].kind == Kind::UnitTest)
                .for_each(|unit_test| self.order(id, unit_test));
        }
    }

    /// With several threads the longest chain starts first. With one it makes no difference, and
    /// dbt's order is kept for the projects that lean on it: shallowest first.
    fn rank(&mut self, longest_chain_first: bool) {
        let mut waits: Vec<usize> = self.steps.iter().map(|step| step.waits_for).collect();
        let mut order: Vec<usize> = (0..waits.len()).filter(|at| waits[*at] == 0).collect();
        let mut depths = vec![0; waits.len()];
        let mut done = 0;
        while let Some(&at) = order.get(done) {
            done += 1;
            for next in self.steps[at].unblocks.iter().map(|next| next.index()) {
                depths[next] =
                    depths[next].max(depths[at] + i64::from(!self.steps[at].nodes.is_empty()));
                waits[next] -= 1;
                order.extend((waits[next] == 0).then_some(next));
            }
        }
        for at in order.into_iter().rev() {
            let below = self.steps[at]
                .unblocks
                .iter()
                .map(|next| self.steps[next.index()].rank)
                .min()
                .unwrap_or(0);
            self.steps[at].rank = if longest_chain_first {
                below - i64::from(!self.steps[at].nodes.is_empty())
            } else {
                depths[at]
            };
        }
    }
}
