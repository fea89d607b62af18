//! Gradient-boosted decision trees, as `scripts/train` writes them.

use serde::Deserialize;

/// Rows go down a tree together, as the bits of one number. Neighbouring blocks are alike, so they seldom part.
type Rows = u64;
const BATCH: usize = Rows::BITS as usize;
type Column = [f32; BATCH];

/// A column, a threshold, and the node to go to, or the one after that if the column is above the threshold. A leaf
/// leads to 0, and has a vote in place of a threshold.
#[derive(Deserialize)]
struct Node(u16, f32, u16);

#[derive(Deserialize)]
pub struct Forest(Vec<Box<[Node]>>);

impl Forest {
    /// The chance, for each row, that its block is content.
    pub fn judge(&self, rows: &[Vec<f32>]) -> Vec<f32> {
        let mut columns = vec![[0.0; BATCH]; rows.first().map_or(0, Vec::len)];
        let judge_batch = |batch: &[Vec<f32>]| {
            for (place, column) in columns.iter_mut().enumerate() {
                column.iter_mut().zip(batch).for_each(|(value, row)| *value = row[place]);
            }
            let mut votes = [0.0; BATCH];
            self.0.iter().for_each(|tree| descend(tree, 0, Rows::MAX >> (BATCH - batch.len()), &columns, &mut votes));
            votes.into_iter().take(batch.len()).map(|sum| 1.0 / (1.0 + (-sum).exp()))
        };
        rows.chunks(BATCH).flat_map(judge_batch).collect()
    }
}

/// Adds to each of these rows' votes that of the leaf where it ends.
fn descend(tree: &[Node], mut at: usize, mut rows: Rows, columns: &[Column], votes: &mut Column) {
    while let Node(column, threshold, next @ 1..) = tree[at] {
        let above = rows & rows_above(&columns[usize::from(column)], threshold);
        at = usize::from(next) + usize::from(above == rows);
        if above != 0 && above != rows {
            descend(tree, at + 1, above, columns, votes);
            rows ^= above;
        }
    }
    while rows != 0 {
        votes[rows.trailing_zeros() as usize] += tree[at].1;
        rows &= rows - 1;
    }
}

/// Written so that it compiles to vector instructions.
fn rows_above(column: &Column, threshold: f32) -> Rows {
    /// Multiplying by this gathers the low bits of eight bytes in the top one.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BATCH];
    flags.iter_mut().zip(column).for_each(|(flag, value)| *flag = u8::from(*value > threshold));
    let bytes = flags.as_chunks().0.iter().map(|eight| u64::from_le_bytes(*eight).wrapping_mul(GATHER) >> 56);
    bytes.rfold(0, |rows, byte| rows << 8 | byte)
}

/// The second pass sees what the first made of each block's neighbours.
#[derive(Deserialize)]
pub struct Model {
    pub first: Forest,
    pub second: Forest,
}

#[test]
fn each_row_gets_the_votes_of_its_own_leaves() {
    let trees = "[[[0,99.5,1],[1,0.5,3],[0,2,0],[0,-1,0],[0,1,0]], [[0,0.5,0]]]";
    let rows = Vec::from_iter((0..150).map(|number| vec![number as f32, (number % 2) as f32]));
    let vote = |row: &Vec<f32>| if row[0] > 99.5 { 2.5f32 } else { [-0.5, 1.5][row[1] as usize] };
    let chances = Vec::from_iter(rows.iter().map(|row| 1.0 / (1.0 + (-vote(row)).exp())));
    assert_eq!(serde_json::from_str::<Forest>(trees).unwrap().judge(&rows), chances);
}
