//! What a URL is: which page it names, which party it belongs to, and whether its address is private.

mod key;
mod party;
mod private;
mod wildcard;

pub use key::{UrlKey, route};
pub use party::*;
pub use private::{AddressGuard, NamedOrigins};
pub use wildcard::matches as wildcard_matches;
