//! A Parquet file for each table, written a row group at a time.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;

use super::{Cell, PageRows, TABLES, Table};
use crate::analysis::tables::ColumnType;

/// A table's rows wait in memory until they take this much.
const GROUP_BYTES: usize = 16 << 20;

struct TableFile {
    table: &'static Table,
    writer: SerializedFileWriter<File>,
    waiting: Vec<Vec<Cell>>,
    bytes: usize,
}

pub struct ParquetFiles(Vec<TableFile>);

impl ParquetFiles {
    /// Takes a file for each of [`TABLES`].
    pub fn new(files: Vec<File>) -> io::Result<Self> {
        let properties = Arc::new(WriterProperties::builder().set_compression(Compression::SNAPPY).build());
        let start = |(table, file): (&'static Table, File)| {
            let writer =
                SerializedFileWriter::new(file, Arc::new(parse_message_type(&schema_of(table))?), properties.clone())?;
            Ok(TableFile { table, writer, waiting: Vec::new(), bytes: 0 })
        };
        Ok(Self(TABLES.iter().zip(files).map(start).collect::<Result<_>>()?))
    }

    pub fn add(&mut self, page: PageRows) -> io::Result<()> {
        for (file, rows) in self.0.iter_mut().zip(page) {
            let size = |cell: &Cell| size_of::<Cell>() + if let Cell::Text(text) = cell { text.len() } else { 0 };
            file.bytes += rows.iter().flatten().map(size).sum::<usize>();
            file.waiting.extend(rows);
            if file.bytes > GROUP_BYTES {
                file.write_group()?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        Ok(self
            .0
            .into_iter()
            .try_for_each(|mut file| file.write_group().and_then(|()| file.writer.close().map(drop)))?)
    }
}

fn schema_of(table: &Table) -> String {
    let fields = table.columns.iter().map(|column| {
        let (physical, logical) = match column.kind {
            ColumnType::Text => ("BINARY", "(STRING)"),
            ColumnType::Integer => ("INT64", ""),
            ColumnType::Boolean => ("BOOLEAN", ""),
            ColumnType::Time => ("INT64", "(TIMESTAMP(MILLIS,true))"),
        };
        format!("OPTIONAL {physical} {} {logical};", column.name)
    });
    format!("message {} {{ {} }}", table.name, String::from_iter(fields))
}

impl TableFile {
    fn write_group(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let (mut group, mut rows) = (self.writer.next_row_group()?, std::mem::take(&mut self.waiting));
        for (index, column) in self.table.columns.iter().enumerate() {
            let Some(out) = group.next_column()? else { break };
            let cells = rows.iter_mut().map(|row| std::mem::replace(&mut row[index], Cell::Null));
            match column.kind {
                ColumnType::Text => write_column::<ByteArrayType>(out, cells, |cell| match cell {
                    Cell::Text(text) => Some(ByteArray::from(text.into_bytes())),
                    _ => None,
                }),
                ColumnType::Boolean => write_column::<BoolType>(out, cells, |cell| match cell {
                    Cell::Boolean(flag) => Some(flag),
                    _ => None,
                }),
                ColumnType::Integer | ColumnType::Time => write_column::<Int64Type>(out, cells, |cell| match cell {
                    Cell::Integer(number) => Some(number),
                    Cell::Time(time) => Some(time.as_millisecond()),
                    _ => None,
                }),
            }?;
        }
        self.bytes = 0;
        group.close().map(drop)
    }
}

fn write_column<T: DataType>(
    mut out: SerializedColumnWriter,
    cells: impl Iterator<Item = Cell>,
    value_of: impl Fn(Cell) -> Option<T::T>,
) -> Result<()> {
    let (mut values, mut are_present) = (Vec::new(), Vec::new());
    for value in cells.map(value_of) {
        are_present.push(i16::from(value.is_some()));
        values.extend(value);
    }
    out.typed::<T>().write_batch(&values, Some(&are_present), None)?;
    out.close()
}
