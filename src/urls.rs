//! What a URL is: which page it names, which party it belongs to, and whether its address is private.

mod css;
mod key;
mod party;
mod private;
mod suffixes;
mod wildcard;

pub use css::css_urls;
pub use key::{UrlKey, route};
pub use party::*;
pub use private::{AddressGuard, NamedOrigins};
pub use suffixes::{has_known_suffix, public_suffix, registrable_domain};
pub use wildcard::matches as wildcard_matches;
