//! A value that a graph holds as its difference from the one before it.

use super::{Edge, Key};

/// How many bytes of the last value stay at the start and at the end. The graph has only what lies between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Splice {
    head: usize,
    tail: usize,
}

const STRIDE: usize = 1024;

impl Splice {
    /// Also gives what lies between.
    pub fn between<'a>(old: &str, new: &'a str) -> (Self, &'a str) {
        let (before, after) = (old.as_bytes(), new.as_bytes());
        let strides = before.as_chunks::<STRIDE>().0.iter().zip(after.as_chunks::<STRIDE>().0);
        let from = STRIDE * strides.take_while(|(one, other)| one == other).count();
        let same = before[from..].iter().zip(&after[from..]).take_while(|(one, other)| one == other).count();
        let head = new.floor_char_boundary(from + same);

        let (before, after) = (&before[head..], &after[head..]);
        let strides = before.rchunks_exact(STRIDE).zip(after.rchunks_exact(STRIDE));
        let from = STRIDE * strides.take_while(|(one, other)| one == other).count();
        let rest = before.iter().rev().skip(from).zip(after.iter().rev().skip(from));
        let end = new.ceil_char_boundary(new.len() - from - rest.take_while(|(one, other)| one == other).count());
        (Self { head, tail: new.len() - end }, &new[head..end])
    }

    pub fn of(edge: &Edge) -> Option<Self> {
        serde_json::from_str(edge.data.text(Key::Splice)?).ok().map(|(head, tail)| Self { head, tail })
    }

    pub fn to_json(self) -> String {
        format!("[{},{}]", self.head, self.tail)
    }

    pub fn changes(self, old: &str, middle: &str) -> bool {
        !middle.is_empty() || self.head.saturating_add(self.tail) < old.len()
    }

    /// A value may have been shortened since, as a credential was taken out of it.
    pub fn apply(self, value: &mut String, middle: &str) {
        let head = value.floor_char_boundary(self.head);
        let end = value.ceil_char_boundary(value.len().saturating_sub(self.tail)).max(head);
        value.replace_range(head..end, middle);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn a_splice_gives_the_new_value_and_leaves_out_what_stays(parts in ["[aéè😀😁]{0,5}"; 4], times in 0..700usize) {
            let [head, tail] = [&parts[0], &parts[1]].map(|part| part.repeat(times));
            let [mut old, new] = [&parts[2], &parts[3]].map(|part| format!("{head}{part}{tail}"));
            let (splice, middle) = Splice::between(&old, &new);
            splice.apply(&mut old, middle);
            prop_assert!(old == new && middle.len() <= parts[3].len());
        }
    }
}
