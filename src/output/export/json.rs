//! `data.json`: an array with one record on each line.

use std::io::{self, Write};

use super::exporter::{Exporter, Output, Record};

struct Json {
    out: Output,
    is_empty: bool,
}

pub fn start(out: Output) -> Box<dyn Exporter> {
    Box::new(Json { out, is_empty: true })
}

impl Exporter for Json {
    fn write(&mut self, record: &Record) -> io::Result<()> {
        write!(self.out, "{}\n{}", if std::mem::take(&mut self.is_empty) { "[" } else { "," }, record.json)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        writeln!(self.out, "{}]", if self.is_empty { "[" } else { "\n" })?;
        self.out.flush()
    }
}
