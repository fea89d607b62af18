//! The page record: a page's content as structured data, and what kind of page it was.

mod builder;
mod byline;
mod contacts;
mod fields;
mod furniture;
mod html;
mod main_content;
mod markdown;
mod model;
mod outline;
mod panels;
mod parser;
mod rendering;
mod status;
mod tables;
mod words;

pub use builder::PageRecordBuilder;
pub use fields::LAZY_ATTRIBUTES;
pub use html::parse_html;
pub use main_content::{BlockFacts, Model};
pub use markdown::{destination as markdown_destination, escape as escape_markdown};
pub use model::*;
pub use parser::{CssExtractor, HtmlPageParser, ParsedPage, readable_text};
