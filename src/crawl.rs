//! The crawl loop: takes URLs from a frontier, visits them in a pool of tabs, and gives back
//! journal entries. One machine's crawl and a fleet's differ only in the [`Frontier`].

mod assets;
mod crawler;
mod error;
mod files;
mod follow_up;
mod frontier;
mod login;
mod outage;
mod pace;
mod pipeline;
mod retry;
mod robots;
mod scope;
mod sitemap;
mod supplements;
mod trouble;
mod visit;
mod worker;

pub use crawler::Crawler;
pub use error::{CrawlError, Stop};
pub use frontier::{Frontier, Lease, LocalFrontier, NETWORK};
pub use login::log_in;
pub use pace::cores;
pub use pipeline::{Pipeline, PipelineError};
