//! Each listing as a flat table with typed columns, for CSV, SQLite and Parquet alike.

use serde_json::Value;

use super::Listing;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    /// A list or an object is written as JSON.
    Text,
    Integer,
    Boolean,
    Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub name: &'static str,
    pub kind: ColumnType,
    /// The keys that lead to its value in a row, with a dot between them.
    pub path: &'static str,
}

impl Column {
    /// Reads a list such as `url size:integer actor=actor.name`. A column is text, at the key of its name, unless it says.
    pub fn list(columns: &'static str) -> impl Iterator<Item = Self> {
        columns.split_whitespace().map(|column| {
            let (column, kind) = match column.split_once(':') {
                Some((column, "integer")) => (column, ColumnType::Integer),
                Some((column, "boolean")) => (column, ColumnType::Boolean),
                Some((column, "time")) => (column, ColumnType::Time),
                _ => (column, ColumnType::Text),
            };
            let (name, path) = column.split_once('=').unwrap_or((column, column));
            Self { name, kind, path }
        })
    }

    pub fn value_in<'r>(&self, row: &'r Value) -> &'r Value {
        self.path.split('.').fold(row, |value, key| &value[key])
    }
}

const ACTORS: &str = "actor=actor.name actor_id=actor.id wanted_by=wanted_by.name wanted_by_id=wanted_by.id";
const PARTY: &str = "party owner category phase";
const PLACE: &str = "third_party:boolean frame=frame.url frame_id=frame.id";

impl Listing {
    pub const ALL: [Self; 8] = [
        Self::Requests,
        Self::Scripts,
        Self::Storage,
        Self::Cookies,
        Self::Calls,
        Self::Frames,
        Self::Flows,
        Self::Findings,
    ];

    pub fn name(self) -> &'static str {
        ["requests", "scripts", "storage", "cookies", "calls", "frames", "flows", "findings"][self as usize]
    }

    pub fn columns(self) -> Vec<Column> {
        let groups: &[&str] = match self {
            Self::Requests => &[
                "id time:integer type method url redirected_to redirects result status:integer error size:integer hash cache",
                "blocked blocked_by request_headers response_headers",
                PARTY,
                PLACE,
                ACTORS,
            ],
            Self::Scripts => &["id time:integer type name url size:integer hash worker", PARTY, PLACE, ACTORS],
            Self::Storage => &["id time:integer area action key value", PARTY, PLACE, ACTORS],
            Self::Cookies => &[
                "id time:integer name value domain path expires:time lifetime:integer secure:boolean http_only:boolean",
                "same_site partitioned:boolean purpose kept:boolean blocked_reason",
                PARTY,
                PLACE,
                ACTORS,
            ],
            Self::Calls => &[
                "id time:integer api args result position:integer repeats:integer fingerprinting",
                PARTY,
                PLACE,
                ACTORS,
            ],
            Self::Frames => {
                &["id time:integer url origin parent element=owner.id party phase third_party:boolean", ACTORS]
            }
            Self::Flows => &[
                "id time:integer source key from token encoding url where",
                "read_by=read_by.name read_by_id=read_by.id sent_by=sent_by.name sent_by_id=sent_by.id",
                PARTY,
                PLACE,
            ],
            Self::Findings => &["id time:integer rule summary key evidence cause", PARTY],
        };
        groups.iter().flat_map(|group| Column::list(group)).collect()
    }
}
