//! Text as it is shown and hashed.

use sha2::{Digest, Sha256};

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Keeps a page's text from acting on a terminal. Control characters, and those that reorder text, become U+FFFD.
/// Line breaks and tabs become spaces.
pub fn printable(text: &str) -> String {
    let replace = |character: char| match character {
        '\n' | '\r' | '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(replace).collect()
}

/// With one space for each run of white space, and none at the ends.
pub fn collapse(text: &str) -> String {
    let mut collapsed = String::with_capacity(text.len());
    push_collapsed(&mut collapsed, text.trim());
    collapsed
}

/// Adds a text with one space for each run of white space, or none where `out` ends in some.
pub fn push_collapsed(out: &mut String, text: &str) {
    let (mut from, mut follows_space) = (0, out.ends_with([' ', '\n']));
    // Most texts are ASCII words with one space between them, which a pass with no branches can tell.
    let check = |(is_plain, follows_space): (bool, bool), byte: u8| {
        (is_plain & (b' '..=b'~').contains(&byte) & !(follows_space & (byte == b' ')), byte == b' ')
    };
    if text.bytes().fold((true, follows_space), check).0 {
        return out.push_str(text);
    }
    for (at, character) in text.char_indices() {
        let is_space = character.is_whitespace();
        if is_space & (follows_space | (character != ' ')) {
            out.extend([&text[from..at], if follows_space { "" } else { " " }]);
            from = at + character.len_utf8();
        }
        follows_space = is_space;
    }
    out.push_str(&text[from..]);
}

/// At most `limit` characters, with an ellipsis in place of the rest.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// For a regular expression of our own.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("it is valid")
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn collapsing_keeps_the_words_with_one_space_between_them(text in "[a é\n\t\u{a0}\u{2003}—\u{1}]{0,12}") {
        proptest::prop_assert_eq!(collapse(&text), Vec::from_iter(text.split_whitespace()).join(" "));
    }
}
