//! The place that holds a crawl's URLs and takes its results.

mod contract;
mod local;

pub use contract::{Frontier, Lease, NETWORK};
pub use local::LocalFrontier;
