//! What the user asked for: options, seed URLs and cookie files, checked once before anything is loaded.

mod checked;
mod consent_rules;
mod cookies;
mod error;
mod lists;
mod options;
mod recordings;
mod seeds;
mod serve;

pub use checked::{CrawlConfig, secrets_of};
pub use cookies::read as read_cookies;
pub use error::ConfigError;
pub use lists::add_lines;
pub use options::{BrowserOptions, CrawlOptions, OnAuthWall, PrivateOptions, Scope, Span};
pub use seeds::{InputError, Seeds};
pub use serve::{ServeError, Servers};
