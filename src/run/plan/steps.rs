//! The order of a run: what waits for what, and which nodes go to a worker together.

use super::inputs;
use crate::HashMap;
use crate::graph::{NodeSet, members};
use crate::manifest::{Kind, NodeId};
use crate::run::{Request, Task, shared_scan};

#[derive(Default)]
pub struct Step {
    /// One node, the tests of one relation that a single scan answers, or a batch to compile.
    pub nodes: Vec<NodeId>,
    pub waits_for: usize,
    pub unblocks: Vec<NodeId>,
    /// Of the steps that are ready, the lowest goes first.
    pub rank: i64,
}

/// Compiling needs no order. A node takes less time than handing it to a worker, so they go in batches.
pub(super) fn in_batches(request: &Request, selected: &NodeSet) -> Vec<Step> {
    const LARGEST_BATCH: usize = 32;
    let mut steps = Order::new(request).steps;
    let nodes: Vec<NodeId> = members(selected).collect();
    // Several for each worker, in case some nodes wait for the database.
    let size = nodes.len() / (4 * rayon::current_num_threads());
    for batch in nodes.chunks(size.clamp(1, LARGEST_BATCH)) {
        steps[batch[0].index()].nodes = batch.to_vec();
    }
    steps
}

pub(super) fn in_order(request: &Request, selected: &NodeSet) -> Vec<Step> {
    let (globals, manifest) = (&request.parsed.globals, &request.parsed.manifest);
    let mut order = Order::new(request);
    let mut scans: HashMap<NodeId, NodeId> = HashMap::default();
    for (id, node) in manifest.iter() {
        let is_selected = selected.contains(id.index());
        if is_selected && (!node.is_ephemeral() || matches!(request.task, Task::Show(_))) {
            let shares =
                request.task == Task::Execute && shared_scan::can_share_scan(node, globals);
            let leader = if shares { *scans.entry(node.parents[0]).or_insert(id) } else { id };
            order.steps[leader.index()].nodes.push(id);
            if leader != id {
                continue;
            }
        }
        for parent in inputs(manifest, id) {
            order.order(parent, id);
        }
        if is_selected && request.tests_gate {
            order.gate(request, id);
        }
    }
    order.rank(globals.target.threads);
    order.steps
}

struct Order {
    steps: Vec<Step>,
}

impl Order {
    fn new(request: &Request) -> Order {
        Order { steps: request.parsed.manifest.iter().map(|_| Step::default()).collect() }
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
    fn rank(&mut self, threads: usize) {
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
                if waits[next] == 0 {
                    order.push(next);
                }
            }
        }
        for at in order.into_iter().rev() {
            let below = self.steps[at]
                .unblocks
                .iter()
                .map(|next| self.steps[next.index()].rank)
                .min()
                .unwrap_or(0);
            self.steps[at].rank = if threads > 1 {
                below - i64::from(!self.steps[at].nodes.is_empty())
            } else {
                depths[at]
            };
        }
    }
}
