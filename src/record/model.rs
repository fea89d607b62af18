//! A page record's keys.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::capture::{Consent, StepReport};

/// `docs/records.md` explains each key.
#[derive(Debug, Serialize)]
pub struct PageRecord {
    pub url: String,
    pub final_url: String,
    pub http_status: Option<u16>,
    pub depth: u32,
    pub scraped_at: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(flatten)]
    pub content: Content,
    pub screenshot: Option<String>,
    pub html: Option<String>,
    pub graph: Option<GraphSummary>,
    pub third_parties: Vec<String>,
    pub blocked_popups: Vec<String>,
    pub consent: Consent,
    pub steps: Vec<StepReport>,
    /// The URLs whose whole bodies the archive lacks.
    pub not_archived: Vec<String>,
    /// The page's other files in the scan.
    pub files: Vec<SavedFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Success,
    AuthWall,
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::AuthWall => "auth_wall",
            Self::Failed => "failed",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct GraphSummary {
    pub path: String,
    pub nodes: usize,
    pub edges: usize,
    pub partial: bool,
    pub unattributed: u64,
}

#[derive(Debug, Serialize)]
pub struct SavedFile {
    pub kind: &'static str,
    pub url: String,
    pub path: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Content {
    pub title: String,
    pub language: Option<String>,
    pub author: Option<String>,
    pub published_at: Option<String>,
    pub word_count: usize,
    pub markdown: String,
    pub meta: IndexMap<String, String>,
    pub open_graph: IndexMap<String, String>,
    pub twitter_card: IndexMap<String, String>,
    pub structured_data: Vec<serde_json::Value>,
    pub headings: Headings,
    pub paragraphs: Vec<String>,
    pub links: Vec<Link>,
    pub images: Vec<Image>,
    pub tables: Vec<Table>,
    pub lists: Vec<List>,
    pub forms: Vec<Form>,
    pub media: Media,
    pub code_blocks: Vec<CodeBlock>,
    pub emails: Vec<String>,
    pub phone_numbers: Vec<String>,
    pub social_links: Vec<SocialLink>,
    pub default_creds: Vec<DefaultLogin>,
    pub targeted_data: IndexMap<String, Vec<String>>,
}

#[derive(Debug, Default)]
pub struct Headings(pub [Vec<String>; 6]);

impl Serialize for Headings {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(["h1", "h2", "h3", "h4", "h5", "h6"].iter().zip(&self.0))
    }
}

#[derive(Debug, Serialize)]
pub struct Link {
    pub url: url::Url,
    pub text: String,
    pub r#type: &'static str,
    pub rel: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Image {
    pub src: String,
    pub alt: String,
    pub title: String,
    pub width: Option<u32>,
    pub height: Option<u32>,
}

#[derive(Debug, Serialize)]
pub struct Table {
    pub caption: String,
    pub headers: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Debug, Serialize)]
pub struct List {
    pub r#type: String,
    pub items: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Form {
    pub action: String,
    pub method: String,
    pub enctype: String,
    pub fields: Vec<Field>,
}

#[derive(Debug, Serialize)]
pub struct Field {
    pub tag: String,
    pub r#type: String,
    pub name: String,
    pub id: String,
    pub value: String,
    pub placeholder: String,
    pub required: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Media {
    pub videos: Vec<String>,
    pub audios: Vec<String>,
    pub iframes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct CodeBlock {
    pub tag: &'static str,
    pub language: Option<String>,
    pub content: String,
}

#[derive(Debug, Serialize)]
pub struct SocialLink {
    pub platform: &'static str,
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DefaultLogin {
    pub vendor: String,
    pub panel: String,
    pub username: String,
    pub password: String,
    pub reference: String,
}
