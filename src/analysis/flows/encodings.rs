//! Undoes the encodings that a value is sent in, and makes the hashes that it is sent as.

use std::sync::LazyLock;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::NO_PAD;
use base64::prelude::BASE64_STANDARD;
use foldhash::{HashMap, HashSet};
use percent_encoding::percent_decode_str;
use regex::Regex;
use sha2::Digest;

use crate::text::pattern;

const MAX_LAYERS: usize = 3;
/// LZ-string can make a text of this many characters thousands of times as long.
const MAX_PACKED_BYTES: usize = 4096;
const MAX_UNPACKED_BYTES: usize = 64 << 10;
const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

type Hash = (&'static str, fn(&[u8]) -> Vec<u8>);
const HASHES: [Hash; 4] = [
    ("md5", |bytes| md5::Md5::digest(bytes).to_vec()),
    ("sha1", |bytes| sha1::Sha1::digest(bytes).to_vec()),
    ("sha256", |bytes| sha2::Sha256::digest(bytes).to_vec()),
    ("sha512", |bytes| sha2::Sha512::digest(bytes).to_vec()),
];
const DIGEST_BYTES: [usize; 4] = [16, 20, 32, 64];

static ENCODED_RUN: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9A-Za-z+/_$-]{8,}"));

/// The encodings around a value, innermost first.
pub type Layers = Vec<&'static str>;

pub struct Reading {
    pub text: String,
    pub layers: Layers,
}

/// The text itself, and then all that can be decoded from it, with the fewest layers first.
pub fn readings(text: &str) -> Vec<Reading> {
    let mut readings = vec![Reading { text: text.into(), layers: Vec::new() }];
    let mut seen_runs = HashSet::default();
    let mut next = 0;
    while let Some(Reading { text, layers }) = readings.get(next).filter(|reading| reading.layers.len() < MAX_LAYERS) {
        let runs: Vec<_> = ENCODED_RUN
            .find_iter(text)
            .map(|run| run.as_str())
            .filter(|run| seen_runs.insert(run.to_string()))
            .collect();
        let unescaped = percent_decode_str(text).decode_utf8_lossy();
        let decoded = [
            ("percent", if unescaped == *text { String::new() } else { unescaped.into() }),
            ("base64", runs.iter().flat_map(|run| base64_texts(run)).collect::<Vec<_>>().join("\n")),
            ("lz-string", runs.iter().filter_map(|run| lz_text(run)).collect::<Vec<_>>().join("\n")),
        ];
        let layers = layers.clone();
        let found = decoded.into_iter().filter(|(_, text)| !text.is_empty());
        readings.extend(found.map(|(layer, text)| Reading { text, layers: [&[layer], &layers[..]].concat() }));
        next += 1;
    }
    readings
}

fn base64_bytes(run: &str) -> Option<Vec<u8>> {
    let standard = run.replace('-', "+").replace('_', "/");
    BASE64.decode(&standard[..standard.len() - usize::from(standard.len() % 4 == 1)]).ok()
}

/// A run may start with something else, such as a path, so each of the four alignments is tried.
fn base64_texts(run: &str) -> Vec<String> {
    /// Chance seldom gives so many printable bytes in a row.
    const SHORTEST_TEXT: usize = 8;
    let mut texts = Vec::new();
    for bytes in (0..4).filter_map(|skipped| base64_bytes(&run[skipped..])) {
        let printable = bytes.split(|byte| !(b' '..=b'~').contains(byte));
        let long = printable.filter(|text| text.len() >= SHORTEST_TEXT || text.len() == bytes.len());
        texts.extend(long.map(|text| String::from_utf8_lossy(text).into_owned()));
    }
    texts
}

fn lz_text(run: &str) -> Option<String> {
    // The first two bits say that a character of one byte follows.
    let is_packed = run.len() <= MAX_PACKED_BYTES && run.starts_with(|first| ('A'..='P').contains(&first));
    let units = lz_str::decompress_from_encoded_uri_component(&is_packed.then(|| run.replace('/', "-"))?)?;
    String::from_utf16(&units).ok().filter(|text| text.is_ascii() && (1..MAX_UNPACKED_BYTES).contains(&text.len()))
}

/// Each run of a text that has the length of a hash, as its bytes, and how it is written if that is not in hexadecimal.
pub fn digests_in(text: &str) -> impl Iterator<Item = (Vec<u8>, Option<&'static str>)> {
    static HEX: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9a-fA-F]{32,}"));
    let in_hex = HEX.find_iter(text).filter_map(|run| Some((hex::decode(run.as_str()).ok()?, None)));
    let runs = ENCODED_RUN.find_iter(text).filter(|run| run.len() <= 88);
    let in_base64 = runs.filter_map(|run| Some((base64_bytes(run.as_str())?, Some("base64"))));
    in_hex.chain(in_base64).filter(|(bytes, _)| DIGEST_BYTES.contains(&bytes.len()))
}

/// Each way of up to three layers, ending in a hash, that makes one of these digests from a token.
pub fn hashes_among<'d, T>(token: &str, digests: &'d HashMap<Vec<u8>, T>) -> Vec<(Layers, &'d T)> {
    let (mut found, mut inputs) = (Vec::new(), vec![(token.to_owned(), Layers::new())]);
    for depth in 1..=MAX_LAYERS {
        for (input, layers) in std::mem::take(&mut inputs) {
            let with = |layer| [&layers[..], &[layer]].concat();
            for (name, hash) in HASHES {
                let digest = hash(input.as_bytes());
                found.extend(digests.get(&digest).map(|places| (with(name), places)));
                inputs.extend((depth < MAX_LAYERS).then(|| (hex::encode(digest), with(name))));
            }
            inputs.extend((depth < MAX_LAYERS).then(|| (BASE64_STANDARD.encode(&input), with("base64"))));
        }
    }
    found
}

#[test]
fn base64_is_read_whole_wherever_it_starts() {
    let holds = |text: String, value: &str| readings(&text).iter().any(|reading| reading.text.contains(value));
    for padding in ["", "a", "ab", "abc"] {
        let sent = |value: &str| format!("/{padding}{}", BASE64.encode(format!("{padding}{value}")));
        assert!(holds(sent("id>?4567"), "id>?4567"));
        assert!(holds(sent("id>?4567").replace('/', "_").replace('+', "-"), "id>?4567"));
        assert!(!holds(sent("1767225600129"), "1767225600123"));
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_value_is_found_under_any_three_encodings(value in "[0-9a-zA-Z.@]{8,40}", layers in proptest::collection::vec(0..3, 0..=3)) {
        let sent = layers.iter().fold(format!("id={value}&"), |text, layer| match layer {
            0 => percent_encoding::utf8_percent_encode(&text, percent_encoding::NON_ALPHANUMERIC).to_string(),
            1 => BASE64_STANDARD.encode(text),
            _ => lz_str::compress_to_encoded_uri_component(&*text),
        });
        assert!(readings(&format!("https://a.test/?d={sent}")).iter().any(|reading| reading.text.contains(&value)));
    }
}
