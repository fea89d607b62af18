//! `data.csv`: a row for each page, made for spreadsheets.

use std::io::{self, Write};
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::exporter::{Exporter, Output, Record, members, plain, read_back};

/// Excel's limit for a cell is 32,767 UTF-16 units, and it spills the rest into the rows below.
const MAX_CELL_UNITS: usize = 32_000;
/// Each column's name, and where in the record its value is.
const VALUES: [(&str, &str); 18] = [
    ("url", "/url"),
    ("final_url", "/final_url"),
    ("status", "/status"),
    ("http_status", "/http_status"),
    ("error", "/error"),
    ("depth", "/depth"),
    ("scraped_at", "/scraped_at"),
    ("title", "/title"),
    ("description", "/meta/description"),
    ("h1", "/headings/h1"),
    ("word_count", "/word_count"),
    ("emails", "/emails"),
    ("phone_numbers", "/phone_numbers"),
    ("third_parties", "/third_parties"),
    ("screenshot", "/screenshot"),
    ("html", "/html"),
    ("graph", "/graph/path"),
    ("markdown", "/markdown"),
];
const COUNTED: [&str; 4] = ["links", "images", "tables", "forms"];
const BYLINE: [&str; 3] = ["language", "author", "published_at"];
const JOINED: [(&str, &str); 2] = [("social_links", "url"), ("default_creds", "panel")];

/// The header is written last, as any record may bring a new column.
struct Csv {
    out: Output,
    rows: csv::Writer<Output>,
    columns: IndexSet<String>,
}

pub fn start(out: Output, scratch: Output) -> Box<dyn Exporter> {
    let names =
        VALUES.iter().chain(&JOINED).map(|(name, _)| name.to_string()).chain(COUNTED.map(|key| format!("{key}_count")));
    Box::new(Csv {
        out,
        rows: csv::WriterBuilder::new().flexible(true).from_writer(scratch),
        columns: names.chain(BYLINE.map(String::from)).collect(),
    })
}

/// Text as a spreadsheet will show it, and never run it.
pub fn cell(text: &str) -> String {
    // Where Excel splits rows at `;`, it ignores our quotes, and a cell also starts after each `;` and line break.
    static INNER_FORMULA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(;|\n)("*[=@]|"*[-+][\w(=])"#).expect("it is valid"));
    let visible: String =
        text.chars().filter(|character| !character.is_control() || matches!(character, '\n' | '\t')).collect();
    let mut units = 0;
    let mut cell: String = INNER_FORMULA
        .replace_all(&visible, "$1'$2")
        .chars()
        .take_while(|character| {
            units += character.len_utf16();
            units <= MAX_CELL_UNITS
        })
        .collect();
    if units > MAX_CELL_UNITS {
        cell.push('…');
    }
    if cell.starts_with('\t') || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        cell.insert(0, '\'');
    }
    cell
}

impl Exporter for Csv {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        let mut row: Vec<_> =
            VALUES.iter().map(|(_, at)| cell(&record.value().pointer(at).map(plain).unwrap_or_default())).collect();
        row.extend(
            JOINED
                .map(|(key, field)| cell(&plain(&record.items(key).iter().map(|item| item[field].clone()).collect()))),
        );
        row.extend(COUNTED.map(|key| record.items(key).len().to_string()));
        row.extend(BYLINE.map(|key| cell(&record.text(key))));
        let fixed = row.len();
        let extracted =
            members(&record.value()["targeted_data"]).map(|(name, value)| (format!("targeted_data.{name}"), value));
        for (name, value) in extracted.chain(record.added().map(|(name, value)| (name.clone(), value))) {
            let is_taken = self.columns.get_index_of(&name).is_some_and(|column| column < fixed);
            let (column, _) = self.columns.insert_full(if is_taken { format!("pipeline.{name}") } else { name });
            row.resize(row.len().max(column + 1), String::new());
            row[column] = if value.is_number() { value.to_string() } else { cell(&plain(value)) };
        }
        Ok(self.rows.write_record(row)?)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        // Without the byte-order mark, Excel reads UTF-8 as a legacy encoding.
        self.out.write_all("\u{feff}".as_bytes())?;
        let mut out = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(self.out);
        out.write_record(self.columns.iter().map(|name| cell(name)))?;
        let rows = read_back(self.rows.into_inner().map_err(csv::IntoInnerError::into_error)?)?;
        for row in csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(rows).byte_records() {
            out.write_record(row?.iter().chain(std::iter::repeat(&b""[..])).take(self.columns.len()))?;
        }
        out.flush()
    }
}

#[test]
fn no_separator_starts_a_formula() {
    assert_eq!(cell("x;=1+1;\0+A1\n@a\n- item; -5"), "x;'=1+1;'+A1\n'@a\n- item; -5");
}
