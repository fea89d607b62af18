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
    text.split_ascii_whitespace().map(count).sum()
}
