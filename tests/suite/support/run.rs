//! Runs the binary, and reads what it wrote.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use webvac::capture::DocumentLog;

use super::{Graph, Site};

/// No name resolves but loopback's, and those under `.test`, which lead there too.
pub const BROWSER_ARGS: [&str; 2] = [
    "--browser-arg=--no-proxy-server",
    "--browser-arg=--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1",
];

/// For a live page with WebRTC, which would otherwise announce itself on the local network.
pub const NO_MULTICAST: &str = "--browser-arg=--disable-features=WebRtcHideLocalIpsWithMdns";

pub fn webvac(args: &[&str]) -> Command {
    let mut command =
        Command::new(std::env::var_os("WEBVAC_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_webvac").into()));
    command.args(args).env_remove("RUST_LOG").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

pub fn run(args: &[&str]) -> Run {
    webvac(args).output().unwrap().into()
}

impl Run {
    #[track_caller]
    pub fn expect(&self, code: i32, message: &str) -> &Self {
        assert!(
            self.code == code && self.stderr.contains(message),
            "expected {code} and {message:?}, got {}:\n{}{}",
            self.code,
            self.stderr,
            self.stdout
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }
}

/// A folder for scans, which goes when the test ends.
pub struct Desk(pub TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// A shell script that can be run.
    pub fn program(&self, name: &str, script: &str) -> String {
        let path = self.file(name, format!("#!/bin/sh\n{script}"));
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    pub fn command(&self, args: &[&str]) -> Command {
        webvac(&[&["crawl", "-o", &self.path("out")], &BROWSER_ARGS[..], args].concat())
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub fn crawl(&self, args: &[&str]) -> Scan {
        Scan::checked(self.command(args).output().unwrap().into())
    }

    /// The only scan here, once it has a description.
    pub fn scan_folder(&self) -> Option<PathBuf> {
        let first = |folder: PathBuf| Some(folder.read_dir().ok()?.next()?.ok()?.path());
        first(first(self.0.path().join("out"))?.join("scans")).filter(|scan| scan.join("meta/meta.json").exists())
    }
}

pub struct Scan {
    pub run: Run,
    pub root: PathBuf,
    pub records: Vec<Value>,
    pub meta: Value,
    desk: Option<Desk>,
}

pub fn crawl(args: &[&str]) -> Scan {
    let desk = Desk::new();
    let scan = desk.crawl(args);
    Scan { desk: Some(desk), ..scan }
}

/// Also checks that each frame's graph replays to its DOM.
pub fn crawl_graphs(args: &[&str]) -> Scan {
    crawl(&[args, &["--save-captures"]].concat())
}

fn read_capture(root: &Path, name: &str) -> DocumentLog {
    serde_json::from_slice(&std::fs::read(root.join(format!("captures/{name}.json"))).unwrap()).unwrap()
}

pub fn resume(root: &Path, args: &[&str]) -> Run {
    run(&[&["resume", root.to_str().unwrap()], &BROWSER_ARGS[..], args].concat())
}

/// The graph of the site's `/`, which must load well and leave nothing unattributed.
#[track_caller]
pub fn record(site: &Site, args: &[&str]) -> Graph {
    let scan = crawl_graphs(&[&[&*site.url("/"), "-vv"], args].concat());
    scan.run.expect(0, "1 success");
    assert!(!scan.run.stderr.contains("the page threw"), "{}", scan.run.stderr);
    let graph = scan.graph("/");
    graph.lacks("unknown actor");
    assert_eq!((graph.page.count("unattributed"), graph.page.is_partial()), (0, false), "{:?}", graph.page.description);
    graph
}

#[track_caller]
pub fn record_page(html: &str) -> Graph {
    record(&Site::pages(&[("/", html)]), &[])
}

impl Scan {
    /// Every graph must be valid, and replay to the DOM that was saved with it.
    pub fn checked(run: Run) -> Self {
        let root = PathBuf::from(run.stdout.trim());
        let read = |path| {
            serde_json::from_slice::<Value>(
                &std::fs::read(root.join(path)).unwrap_or_else(|_| panic!("no {path}: {}", run.stderr)),
            )
            .unwrap()
        };
        let (records, meta) = (read("scrape/data.json").as_array().unwrap().clone(), read("meta/meta.json"));
        for file in root.join("graphs").read_dir().into_iter().flatten() {
            let path = file.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap().split('.').next().unwrap();
            let graph = Graph::read(&path);
            let host = |url: &str| url::Url::parse(url).unwrap().host_str().map(String::from);
            let went_on = records.iter().find(|record| record["files"].to_string().contains(name));
            let has_left_its_site = went_on
                .and_then(|record| record["final_url"].as_str())
                .is_some_and(|end| host(end) != host(&graph.page.description.url));
            graph.check(
                std::fs::read_to_string(root.join(format!("pages/{name}.html"))).ok().as_deref(),
                has_left_its_site,
            );
            if meta["options"]["save_captures"] == true {
                let frames = webvac::graph::build(&read_capture(&root, name)).frame_html;
                frames.iter().for_each(|(id, html)| graph.check_replay(graph.page.dom_nodes()[id], html));
            }
        }
        Self { run, root, records, meta, desk: None }
    }

    pub fn path(&self) -> &str {
        self.root.to_str().unwrap()
    }

    /// Each record's path and query, sorted.
    pub fn paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.records.iter().map(path_of).collect();
        paths.sort();
        paths
    }

    #[track_caller]
    pub fn record(&self, path: &str) -> &Value {
        self.records
            .iter()
            .find(|record| path_of(record) == path)
            .unwrap_or_else(|| panic!("no {path} in {:?}\n{}", self.paths(), self.run.stderr))
    }

    #[track_caller]
    pub fn graph(&self, path: &str) -> Graph {
        Graph::read(&self.root.join(self.record(path)["graph"]["path"].as_str().unwrap()))
    }

    pub fn capture(&self, path: &str) -> DocumentLog {
        let graph = Path::new(self.record(path)["graph"]["path"].as_str().unwrap());
        read_capture(&self.root, graph.file_stem().unwrap().to_str().unwrap())
    }

    #[track_caller]
    pub fn has_failed(&self, path: &str, cause: &str) {
        let record = self.record(path);
        assert!(
            record["status"] == "failed" && record["error"].as_str().unwrap().contains(cause),
            "{path}: {} {}",
            record["status"],
            record["error"]
        );
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn query(&self, query: &str, args: &[&str]) -> Value {
        run(&[&["graph", query, self.path(), "--json"], args].concat()).expect(0, "").json()
    }

    pub fn desk(&self) -> &Desk {
        self.desk.as_ref().unwrap()
    }
}

fn path_of(record: &Value) -> String {
    record["url"].as_str().unwrap().parse::<url::Url>().unwrap()[url::Position::BeforePath..].into()
}

/// The text at one place in each of a list's items.
pub fn column(list: &Value, pointer: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).map(text).unwrap_or_default()).collect()
}

pub fn sorted(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items
}

pub fn signal(process: u32, number: i32) {
    // SAFETY: it is a process that this test started.
    unsafe { libc::kill(process as i32, number) };
}

/// The live processes whose command line has this text.
pub fn processes_with(text: &str) -> Vec<u32> {
    let listing = Command::new("ps").args(["-A", "-ww", "-o", "pid=,args="]).output().unwrap().stdout;
    String::from_utf8_lossy(&listing)
        .lines()
        .filter(|line| line.contains(text))
        .map(|line| line.split_whitespace().next().unwrap().parse().unwrap())
        .collect()
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect()
}
