//! Where each node goes in a layered drawing. The page then gathers them by schema.

use rust_sugiyama::configure::{Config, RankingType};

/// The library does work for every layer that an edge crosses. Beyond this many crossings in all,
/// it is shown only the edges between neighbouring layers.
const MOST_LAYERS_CROSSED: usize = 50_000;

/// Up to this size it also tries swapping neighbours, which is slow and untangles a little more.
const SMALL_GRAPH: usize = 200;

#[derive(Clone, Copy, Default)]
pub struct Position {
    /// The length of the longest path that leads to it.
    pub layer: usize,
    /// Sorting a layer by this makes few edges cross.
    pub order: i64,
}

/// `parents` lists each node's parents, which all come before it.
pub fn positions(parents: &[Vec<usize>]) -> Vec<Position> {
    let mut positions = vec![Position::default(); parents.len()];
    for (node, its_parents) in parents.iter().enumerate() {
        let layers = its_parents.iter().map(|parent| positions[*parent].layer + 1);
        positions[node].layer = layers.max().unwrap_or(0);
    }
    let mut edges: Vec<(usize, usize)> = (parents.iter().enumerate())
        .flat_map(|(node, its_parents)| its_parents.iter().map(move |parent| (*parent, node)))
        .collect();
    let crossed = |&(from, to): &(usize, usize)| positions[to].layer - positions[from].layer - 1;
    if edges.iter().map(crossed).sum::<usize>() > MOST_LAYERS_CROSSED {
        edges.retain(|edge| crossed(edge) == 0);
    }
    // One more node, above all the roots, makes separate lineages share a drawing.
    let roots = (0..parents.len()).filter(|node| parents[*node].is_empty());
    edges.extend(roots.map(|root| (parents.len(), root)));

    let edges: Vec<_> = edges.into_iter().map(|(from, to)| (from as u32, to as u32)).collect();
    let config = Config {
        ranking_type: RankingType::Up,
        transpose: edges.len() <= SMALL_GRAPH,
        ..Config::default()
    };
    for (placed, ..) in rust_sugiyama::from_edges(&edges, &config) {
        for (node, (across, _)) in placed {
            if let Some(position) = positions.get_mut(node) {
                position.order = across as i64;
            }
        }
    }
    positions
}
