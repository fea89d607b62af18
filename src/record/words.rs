//! Counts the words that a reader would.

use unicode_segmentation::UnicodeSegmentation;

/// Scripts without spaces need Unicode's word rules, which would make three words of "state-of-the-art".
pub fn count_words(text: &str) -> usize {
    const FIRST_UNSPACED_SCRIPT: char = '\u{e00}';
    let count = |run: &str| {
        if run.chars().any(|character| character >= FIRST_UNSPACED_SCRIPT && character.is_alphabetic()) {
            run.unicode_words().count()
        } else {
            usize::from(run.chars().any(char::is_alphanumeric))
        }
    };
    let count_in_line = |line: &str| match line.is_ascii() {
        true => count_ascii_words(line.as_bytes()),
        false => line.split_ascii_whitespace().map(count).sum(),
    };
    text.split('\n').map(count_in_line).sum()
}

/// It has no branch for the processor to guess wrong at each word's end.
fn count_ascii_words(text: &[u8]) -> usize {
    let (mut count, mut is_counted) = (0, false);
    for byte in text {
        let is_letter = byte.is_ascii_alphanumeric();
        count += usize::from(is_letter & !is_counted);
        is_counted = (is_counted | is_letter) & !byte.is_ascii_whitespace();
    }
    count
}

#[test]
fn a_word_counts_once_whatever_else_is_on_its_line() {
    assert_eq!(count_words("a state-of-the-art -- (2) ways\n\n- b"), 5);
    assert_eq!(count_words("a state-of-the-art — (2) ways\n\n— b"), 5);
}
