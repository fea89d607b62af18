//! Gradient-boosted decision trees, as `scripts/train` writes them.

use serde::Deserialize;

/// No tree is deeper, by the settings of its training.
const DEPTH: usize = 7;
/// Rows go down a tree side by side, so that the processor need not wait for each step.
const LANES: usize = 8;

/// A column, a threshold, and the node to go to, or the one after that if the column is above the threshold. A leaf
/// leads to itself, and has a vote.
#[derive(Deserialize)]
struct Node(u16, f32, u16, f32);

#[derive(Deserialize)]
pub struct Forest(Vec<Vec<Node>>);

impl Forest {
    /// The chance, for each row, that its block is content.
    pub fn judge(&self, rows: &[Vec<f32>]) -> Vec<f32> {
        let judge_some = |some: &[Vec<f32>]| {
            let rows: [&[f32]; LANES] = std::array::from_fn(|lane| &*some[lane % some.len()]);
            let mut votes = [0.0; LANES];
            for tree in &self.0 {
                let mut nodes = [&tree[0]; LANES];
                for _ in 0..DEPTH {
                    for (node, row) in nodes.iter_mut().zip(rows) {
                        *node = &tree[usize::from(node.2) + usize::from(row[usize::from(node.0)] > node.1)];
                    }
                }
                votes.iter_mut().zip(nodes).for_each(|(sum, leaf)| *sum += leaf.3);
            }
            votes.into_iter().take(some.len()).map(|sum: f32| 1.0 / (1.0 + (-sum).exp()))
        };
        rows.chunks(LANES).flat_map(judge_some).collect()
    }
}

/// The second pass sees what the first made of each block's neighbours.
#[derive(Deserialize)]
pub struct Model {
    pub first: Forest,
    pub second: Forest,
}
