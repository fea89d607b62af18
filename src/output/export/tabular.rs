//! The exports that hold the tables of a study. Graphs are read on all cores while the last pages' rows are written.

use std::io;
use std::sync::mpsc::sync_channel;

use tempfile::NamedTempFile;

use super::exporter::{Existing, Record};
use super::graphs::{batch_size, graphs_of};
use super::sqlite::Sqlite;
use crate::analysis::Knowledge;
use crate::output::tables::{PageRows, ParquetFiles, RowMaker, TABLES};
use crate::scan::{Entry, Folder, Meta, Scan, ScanError};

pub struct Tabular<'a> {
    pub scan: &'a Scan,
    pub knowledge: &'a Knowledge,
    pub existing: Existing,
    /// Its path in the scan, if it is wanted.
    pub database: Option<String>,
    pub wants_parquet: bool,
}

pub fn parquet_paths() -> impl Iterator<Item = String> {
    TABLES.iter().map(|table| Folder::Tables.file(table.name, "parquet"))
}

impl Tabular<'_> {
    /// Gives the files that it wrote, each with the path that it is to have.
    pub fn write(&self, meta: &Meta) -> Result<Vec<(NamedTempFile, String)>, ScanError> {
        let Self { scan, .. } = self;
        let drafts = parquet_paths().filter(|_| self.wants_parquet).chain(self.database.clone());
        let drafts = drafts.map(|path| Ok((scan.draft()?, path))).collect::<Result<Vec<_>, _>>()?;
        let Some((last, path)) = drafts.last() else { return Ok(drafts) };
        let cannot_write = scan.cannot_write(path);
        let files = || drafts.iter().take(TABLES.len()).map(|(draft, _)| draft.reopen()).collect::<io::Result<_>>();
        let mut parquet = self.wants_parquet.then(|| ParquetFiles::new(files()?)).transpose().map_err(&cannot_write)?;
        let sqlite = self.database.as_ref().map(|_| Sqlite::new(last.path())).transpose().map_err(&cannot_write)?;
        let add = |(id, entry, rows): (i64, Entry, PageRows)| {
            sqlite.iter().zip(Record::of(&entry)).try_for_each(|(sqlite, record)| sqlite.add(id, &record, &rows))?;
            parquet.as_mut().map_or(Ok(()), |parquet| parquet.add(rows))
        };
        self.each_page(meta, add, &cannot_write)?;
        parquet
            .map_or(Ok(()), ParquetFiles::finish)
            .and(sqlite.map_or(Ok(()), Sqlite::finish))
            .map_err(&cannot_write)?;
        drop(cannot_write);
        Ok(drafts)
    }

    fn each_page(
        &self,
        meta: &Meta,
        mut add: impl FnMut((i64, Entry, PageRows)) -> io::Result<()>,
        cannot_write: impl Fn(io::Error) -> ScanError,
    ) -> Result<(), ScanError> {
        let ranks = self.scan.ranks(meta)?;
        let maker = RowMaker::new(&ranks, self.knowledge);
        let has_record = |entry: &Result<Entry, _>| entry.as_ref().map_or(true, |entry| Record::of(entry).is_some());
        let entries = (1..).zip(self.scan.entries()?.filter(has_record));
        let page = |(id, entry): (i64, Result<Entry, ScanError>)| {
            let entry = entry?;
            let graphs = graphs_of(self.scan, &entry, self.existing)?;
            let rows = Record::of(&entry).map(|record| maker.rows_of(id, &entry, &record, &graphs)).unwrap_or_default();
            drop(graphs);
            Ok((id, entry, rows))
        };
        // The pages' answers wait in their order, so that a slow page holds up the writing and not the other cores.
        let (sender, answers) = sync_channel(batch_size());
        std::thread::scope(|threads| {
            let page = &page;
            threads.spawn(move || {
                rayon::in_place_scope_fifo(|pool| {
                    for entry in entries {
                        let (answer, awaited) = sync_channel(1);
                        pool.spawn_fifo(move |_| _ = answer.send(page(entry)));
                        if sender.send(awaited).is_err() {
                            break;
                        }
                    }
                })
            });
            answers.into_iter().flatten().try_for_each(|page| add(page?).map_err(&cannot_write))
        })
    }
}
