//! The probe: the script that finds elements and consent banners for webvac's own actions in a page.

use std::sync::LazyLock;

use crate::recorder::code_lines;

/// In the order that they are evaluated.
const FILES: [&str; 10] = [
    include_str!("probe/js/elements.js"),
    include_str!("probe/js/selectors.js"),
    include_str!("probe/js/words.js"),
    include_str!("probe/js/platforms.js"),
    include_str!("probe/js/banners.js"),
    include_str!("probe/js/rules.js"),
    include_str!("probe/js/consent.js"),
    include_str!("probe/js/fields.js"),
    include_str!("probe/js/rows.js"),
    include_str!("probe/js/start.js"),
];

/// It defines `probe`, whose members are the `controls` in `probe/js/start.js`.
pub static SOURCE: LazyLock<String> = LazyLock::new(|| {
    let code: Vec<_> = FILES.into_iter().flat_map(code_lines).collect();
    format!("globalThis.probe ??= (() => {{\n\"use strict\";\n{}\nreturn controls;\n}})()", code.join("\n"))
});
