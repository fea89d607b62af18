//! File names that are readable, safe on any file system, and distinct for distinct URLs.

use crate::text::sha256_hex;

pub const SCRATCH: &str = "meta/tmp";
const SLUG_LENGTH: usize = 48;

#[derive(Clone, Copy)]
pub enum Folder {
    Exports,
    Tables,
    Graphs,
    Views,
    Sources,
    ReportParts,
    Pages,
    Pdfs,
    Screenshots,
    SourceMaps,
    Archive,
    Captures,
    Scratch,
}

impl Folder {
    /// A path relative to the scan.
    pub fn file(self, name: &str, extension: &str) -> String {
        format!("{}/{name}.{extension}", self.path())
    }

    /// Whether a file is a download or a script's source, which several pages may name.
    pub fn is_shared(path: &str) -> bool {
        [Self::Pdfs, Self::SourceMaps, Self::Sources].iter().any(|folder| folder.holds(path))
    }

    pub fn holds(self, path: &str) -> bool {
        path.starts_with(self.path())
    }

    pub fn path(self) -> &'static str {
        match self {
            Self::Exports => "scrape",
            Self::Tables => "scrape/tables",
            Self::Graphs => "graphs",
            Self::Views => "views",
            Self::Sources => "views/sources",
            Self::ReportParts => "scrape/report",
            Self::Pages => "pages",
            Self::Pdfs => "assets/pdfs",
            Self::Screenshots => "assets/screenshots",
            Self::SourceMaps => "assets/sourcemaps",
            Self::Archive => "archive",
            Self::Captures => "captures",
            Self::Scratch => SCRATCH,
        }
    }
}

/// The path of a graph's viewer page.
pub fn view_of(graph: &str) -> String {
    Folder::Views.file(graph.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default(), "html")
}

pub fn slug(text: &str) -> String {
    let words: Vec<_> =
        text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let joined = words.join("-").to_ascii_lowercase();
    Some(joined[..joined.len().min(SLUG_LENGTH)].trim_end_matches('-'))
        .filter(|slug| !slug.is_empty())
        .unwrap_or("page")
        .into()
}

pub fn file_name(url: &str) -> String {
    let readable = url.parse::<url::Url>().map_or_else(
        |_| url.into(),
        |parsed| {
            let path = percent_encoding::percent_decode_str(parsed.path()).decode_utf8_lossy();
            let stem =
                [".html", ".pdf", ".map"].iter().find_map(|extension| path.strip_suffix(extension)).unwrap_or(&path);
            format!("{} {stem}", parsed.domain().unwrap_or(if stem == "/" { "index" } else { "" }))
        },
    );
    format!("{}_{}", slug(&readable), &sha256_hex(url)[..12])
}
