//! Results on stdout: tables for people, and JSON for programs.

use std::io::{self, BufWriter, StdoutLock, Write};

use comfy_table::{ContentArrangement, Row, Table, presets};
use serde_json::Value;

use super::exit::Exit;
use crate::text::{printable, shortened};

pub type Stdout = BufWriter<StdoutLock<'static>>;

const MAX_CELL: usize = 160;
/// Only a terminal has a width at which cells wrap.
const MAX_LINES_IN_CELL: usize = 3;

/// A reader that has gone, as `head` does, is no error.
pub fn print(write: impl FnOnce(&mut Stdout) -> io::Result<()>) -> anyhow::Result<Exit> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => anyhow::bail!("cannot write the output: {error}"),
        _ => Ok(Exit::Done),
    }
}

/// An array with one item on each line.
pub fn write_json<T: serde::Serialize>(items: impl IntoIterator<Item = T>, out: &mut Stdout) -> io::Result<()> {
    let mut opening = "[";
    for item in items {
        writeln!(out, "{}", std::mem::replace(&mut opening, ","))?;
        serde_json::to_writer(&mut *out, &item)?;
    }
    writeln!(out, "{}]", if opening == "[" { "[" } else { "\n" })
}

/// Each column is a heading, and where in a row its value is.
pub fn write_table(columns: &[(&str, &str)], rows: &[Value], out: &mut Stdout) -> io::Result<()> {
    let cell = |value: Option<&Value>| match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(items)) if items.iter().all(Value::is_string) => {
            items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
        }
        Some(other) => other.to_string(),
    };
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(columns.iter().map(|(heading, _)| heading));
    for row in rows {
        let mut row = Row::from(columns.iter().map(|(_, at)| printable(&shortened(&cell(row.pointer(at)), MAX_CELL))));
        row.max_height(MAX_LINES_IN_CELL);
        table.add_row(row);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    writeln!(out, "{}", table.trim_fmt())
}

/// As its bytes, which need not be UTF-8, so that a script can open it.
pub fn write_path(path: &std::path::Path, out: &mut Stdout) -> io::Result<()> {
    out.write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}
