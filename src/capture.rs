//! What one visit to a page yields: plain data, with no tie to the browser that produced it.
//! Graphs, records and archives are all functions of a [`Capture`].

mod actions;
mod document;
mod exchange;
mod failure;
mod headers;
mod ids;
mod kind;
mod spool;
mod text;
mod visit;

pub use actions::*;
pub use document::*;
pub use exchange::*;
pub use failure::Failure;
pub use headers::{Header, Headers, cookie_in, split_cookie};
pub use ids::*;
pub use kind::ResourceKind;
pub use spool::{Spool, Spooled};
pub use text::Text;
pub use visit::{Capture, Looks, Snapshot, Styled};
