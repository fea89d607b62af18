//! The tables of a study, in SQLite and in Parquet.

use std::fs::File;
use std::path::Path;

use parquet::file::reader::{FileReader, SerializedFileReader};
use rusqlite::Connection;

use crate::support::*;

const TABLES: [&str; 10] =
    ["pages", "sources", "requests", "scripts", "storage", "cookies", "calls", "frames", "flows", "findings"];

pub fn parquet_column(file: &Path, name: &str) -> Vec<String> {
    let rows = SerializedFileReader::new(File::open(file).unwrap()).unwrap().into_iter().map(Result::unwrap);
    rows.map(|row| row.get_column_iter().find(|(own, _)| *own == name).unwrap().1.to_string().trim_matches('"').into())
        .collect()
}

fn study() -> (Scan, Connection) {
    let (site, desk) = (Site::folder("audit"), Desk::new());
    let urls = ["/watching.html", "/flows.html", "/flows.html?again"].map(|path| site.url(path));
    let list = desk.file(
        "list.csv",
        format!("domain;Global rank\n{};7\nnot a URL;8\n{};1000\n{};2000", urls[0], urls[1], urls[2]),
    );
    let scan = crawl(&["-i", &list, "--format", "json,sqlite,parquet"]);
    let database = Connection::open(scan.root.join("scrape/localhost.db")).unwrap();
    (scan, database)
}

fn texts(database: &Connection, sql: &str) -> Vec<String> {
    let mut statement = database.prepare(sql).unwrap_or_else(|error| panic!("{error}: {sql}"));
    statement
        .query_map([], |row| Ok(format!("{:?}", row.get::<_, rusqlite::types::Value>(0)?)))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn sqlite_and_parquet_hold_the_same_tables_as_the_listings() {
    let (scan, database) = study();
    for table in TABLES {
        let file = scan.root.join(format!("scrape/tables/{table}.parquet"));
        let reader = SerializedFileReader::new(File::open(&file).unwrap()).unwrap();
        let facts = reader.metadata().file_metadata();
        let statement = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
        assert_eq!(
            Vec::from_iter(statement.column_names()),
            Vec::from_iter(facts.schema_descr().columns().iter().map(|column| column.name()))
        );
        let count = texts(&database, &format!("SELECT 1 FROM {table}")).len();
        assert!(count > 0 && count == facts.num_rows() as usize, "{table}");
        if !["pages", "sources", "findings"].contains(&table) {
            assert_eq!(sorted(parquet_column(&file, "id")), sorted(column(&scan.query(table, &[]), "/id")), "{table}");
        }
    }
    let pages = scan.root.join("scrape/tables/pages.parquet");
    assert_eq!(sorted(parquet_column(&pages, "list_rank")), ["1000", "2000", "7"]);
    assert_eq!([parquet_column(&pages, "whole"), parquet_column(&pages, "consent")], [["true"; 3], ["no banner"; 3]]);
    assert_eq!(
        texts(&database, "SELECT DISTINCT hash FROM scripts ORDER BY 1"),
        texts(&database, "SELECT hash FROM sources ORDER BY 1")
    );
}

#[test]
fn each_query_in_the_docs_runs_and_those_of_a_study_find_rows() {
    let (_scan, database) = study();
    let queries = |page: &'static str| {
        page.split("```sql").skip(1).flat_map(|block| block.split("```").next().unwrap().split_terminator(";\n"))
    };
    assert_eq!(
        queries(include_str!("../../docs/tables.md")).filter(|sql| !texts(&database, sql).is_empty()).count(),
        5
    );
    let found: Vec<_> = queries(include_str!("../../docs/records.md"))
        .map(|sql| texts(&database, &sql.replace("privacy cookie", "ship world")).len())
        .collect();
    assert_eq!(found[0], 1);
}

#[test]
fn a_scan_of_the_first_release_gives_tables_and_an_audit() {
    let desk = Desk::new();
    let (old, copy) = (concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/scan-format-1"), desk.path("scan"));
    assert!(std::process::Command::new("cp").args(["-R", old, &copy]).status().unwrap().success());
    run(&["export", &copy, "--format", "parquet"]).expect(0, "");
    assert!(
        parquet_column(&Path::new(&copy).join("scrape/tables/cookies.parquet"), "name").contains(&"visitor".into())
    );
    assert!(column(&run(&["audit", &copy, "--json"]).json(), "/rule").contains(&"identifier-sent".into()));
}
