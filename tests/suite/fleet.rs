use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::support::*;

struct Fleet {
    desk: Desk,
    port: u16,
    redis: Option<Guarded>,
}

impl Fleet {
    fn new() -> Self {
        let mut fleet = Self { desk: Desk::new(), port: free_port(), redis: None };
        fleet.restart_redis();
        fleet
    }

    fn restart_redis(&mut self) {
        self.redis = None;
        let settings = format!(
            "--bind 127.0.0.1 --port {} --requirepass sesame --appendonly yes --dir {}",
            self.port,
            self.desk.path("")
        );
        self.redis = Some(Guarded::start(Command::new("redis-server").args(settings.split(' ')), self.port));
    }

    fn tell_redis(&self, words: &str) {
        let port = self.port.to_string();
        let output = Command::new("redis-cli").args(["-p", &port, "-a", "sesame"]).args(words.split(' ')).output();
        assert_eq!(output.unwrap().stdout, b"OK\n");
    }

    fn command(&self, verb: &str, args: &[&str]) -> Command {
        webvac(
            &[&["queue", verb, "--queue", &format!("redis://:sesame@127.0.0.1:{}", self.port), "--name", "test"], args]
                .concat(),
        )
    }

    fn run(&self, verb: &str, args: &[&str]) -> Run {
        self.command(verb, args).output().unwrap().into()
    }

    fn submit(&self, args: &[&str]) -> Run {
        self.run("submit", &[&["--store", &self.desk.path("store"), "--lease", "2s"], args].concat())
    }

    fn worker(&self, args: &[&str]) -> Child {
        self.command("work", &[&BROWSER_ARGS[..], &["-q", "-j", "2"], args].concat())
            .env("TMPDIR", self.desk.path(""))
            .spawn()
            .unwrap()
    }

    fn count(&self, name: &str) -> u64 {
        self.run("status", &["--json"]).json()[name].as_u64().unwrap()
    }

    fn collect(&self) -> Scan {
        Scan::checked(self.run("collect", &["-o", &self.desk.path("out")]))
    }
}

fn tree_site() -> Site {
    Site::new(|seen| seen.path[1..].parse::<u32>().map_or(missing(), |page| links([1, 2 * page, 2 * page + 1])))
}

#[test]
fn a_fleet_that_loses_a_worker_and_redis_collects_what_a_local_crawl_does() {
    let (mut fleet, site) = (Fleet::new(), tree_site());
    let options = [&*site.url("/1"), "--depth", "5", "--warc"];
    fleet.run("status", &[]).expect(2, "no crawl named test");
    fleet.submit(&options).expect(0, "");
    fleet.submit(&options).expect(2, "already has");
    let (mut doomed, survivor) = (fleet.worker(&[]), fleet.worker(&[]));
    wait_until("some pages are done", || fleet.count("success") >= 8);
    doomed.kill().unwrap();
    doomed.wait().unwrap();
    fleet.restart_redis();
    Run::from(survivor.wait_with_output().unwrap()).expect(0, "");

    let (collected, local) = (fleet.collect(), crawl(&options));
    collected.run.expect(0, "63 success");
    assert_eq!((collected.paths(), &collected.meta["skipped"]), (local.paths(), &local.meta["skipped"]));
    run(&["diff", local.path(), collected.path()]).expect(0, "no change");
    assert_eq!(crate::archives::warc_records(&collected).len(), 1 + 2 * 63);
}

#[test]
fn limits_and_pacing_hold_across_workers_and_secrets_stay_with_them() {
    let (fleet, site) = (Fleet::new(), tree_site());
    fleet.submit(&[&site.url("/1"), "-H", "X-Key: 1"]).expect(2, "-H");
    fleet.submit(&[&site.url("/1"), "--depth", "9", "--max-pages", "6", "--per-host", "1", "--no-graph"]).expect(0, "");
    let workers = [(); 2].map(|()| fleet.worker(&["-H", "X-Key: from-the-workers-own-line"]));
    let mut most_at_once = 0;
    wait_until("the crawl is finished", || {
        let status = fleet.run("status", &["--json"]).json();
        most_at_once = most_at_once.max(status["leased"].as_u64().unwrap());
        status["finished"] == true
    });
    assert_eq!(most_at_once, 1);
    workers.into_iter().for_each(|worker| _ = Run::from(worker.wait_with_output().unwrap()).expect(0, ""));
    assert_eq!(fleet.collect().run.expect(0, "past --max-pages").stderr.split(' ').next(), Some("6"));
    assert!(site.log().iter().all(|seen| !seen.header("x-key").is_empty()));
    assert!(
        files_under(fleet.desk.0.path())
            .iter()
            .filter_map(|file| std::fs::read(file).ok())
            .all(|bytes| !String::from_utf8_lossy(&bytes).contains("own-line"))
    );
}

#[test]
fn a_page_that_keeps_killing_workers_ends_as_failed() {
    let (fleet, site) = (Fleet::new(), Site::new(|_| ok("").ending(Ending::NoAnswer)));
    fleet.submit(&[&site.url("/")]).expect(0, "");
    for turn in 0..4 {
        let mut worker = fleet.worker(&[]);
        wait_until("the page is loading", || site.hits("/") > turn);
        worker.kill().unwrap();
        worker.wait().unwrap();
    }
    Run::from(fleet.worker(&[]).wait_with_output().unwrap()).expect(0, "");
    fleet.collect().has_failed("/", "died each time");
}

#[test]
fn redis_is_reached_over_tls_and_refuses_a_wrong_password() {
    let (desk, port) = (Desk::new(), free_port());
    let (key, certificate) = self_signed(&desk);
    let settings = format!(
        "--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no --tls-key-file {key} --tls-cert-file {certificate} --requirepass sesame --dir {}",
        desk.path("")
    );
    let _redis = Guarded::start(Command::new("redis-server").args(settings.split(' ')), port);
    let submit = |password| {
        let mut command = webvac(&["queue", "submit", "--name", "tls", "--store", &desk.path("store"), "localhost"]);
        Run::from(
            command
                .env("WEBVAC_QUEUE", format!("rediss://:{password}@localhost:{port}"))
                .env("SSL_CERT_FILE", &certificate)
                .output()
                .unwrap(),
        )
    };
    assert!(!submit("mistaken").expect(3, "password").stderr.contains("mistaken"));
    submit("sesame").expect(0, "URLs queued: 1");
}

#[test]
fn a_fleet_waits_out_a_hosts_outage() {
    let (fleet, site) = (Fleet::new(), crate::outages::site_with_outage(ok("away").status(503), 5));
    fleet.submit(&[&site.url("/1"), &site.url("/2"), "--per-host", "1", "--retries", "1"]).expect(0, "");
    Run::from(fleet.worker(&[]).wait_with_output().unwrap()).expect(0, "");
    assert_eq!(fleet.count("success"), 2);
}

#[test]
fn a_worker_follows_a_failover() {
    let (mut old, new, site) = (Fleet::new(), Fleet::new(), tree_site());
    new.tell_redis("config set masterauth sesame");
    old.tell_redis("config set repl-diskless-sync-delay 0");
    new.tell_redis(&format!("replicaof 127.0.0.1 {}", old.port));
    old.submit(&[&site.url("/1"), "--depth", "4", "--no-graph"]).expect(0, "");
    wait_until("the replica has the crawl", || {
        new.run("submit", &["--store", "s3://x", "a.test"]).stderr.contains("already has")
    });
    let (old_port, target) = (old.port, Arc::new(AtomicU16::new(old.port)));
    old.port = forward(0, target.clone());
    let worker = old.worker(&[]);
    wait_until("some pages are done", || old.count("success") >= 3);
    old.port = old_port;
    old.tell_redis("replicaof 127.0.0.1 1");
    new.tell_redis("replicaof no one");
    target.store(new.port, Ordering::SeqCst);
    Run::from(worker.wait_with_output().unwrap()).expect(0, "");
    assert_eq!(new.collect().records.len(), 31);
}

#[test]
fn a_redis_that_evicts_or_has_lost_the_crawl_is_named() {
    let (fleet, site) = (Fleet::new(), Site::new(|_| ok("").ending(Ending::NoAnswer)));
    fleet.tell_redis("config set maxmemory 1gb maxmemory-policy allkeys-lru");
    fleet.submit(&[&site.url("/")]).expect(2, "evicts keys");
    fleet.tell_redis("config set maxmemory-policy noeviction");
    fleet.submit(&[&site.url("/")]).expect(0, "");
    let worker = fleet.worker(&[]);
    wait_until("the page is loading", || site.hits("/") > 0);
    fleet.tell_redis("flushall");
    Run::from(worker.wait_with_output().unwrap()).expect(3, "the crawl is gone from Redis");
}

#[test]
fn a_cluster_node_that_lacks_the_crawl_names_the_one_that_has_it() {
    let (desk, port) = (Desk::new(), free_port());
    let nodes = format!(
        "{} 127.0.0.1:{port}@1 myself,master - 0 0 1 connected\n{} 127.0.0.1:2@3 master - 0 0 2 connected 0-16383\n",
        "a".repeat(40),
        "b".repeat(40)
    );
    let settings = format!(
        "--bind 127.0.0.1 --port {port} --cluster-enabled yes --cluster-port {} --cluster-node-timeout 600000 --cluster-config-file {} --dir {}",
        free_port(),
        desk.file("nodes.conf", nodes),
        desk.path("")
    );
    let _redis = Guarded::start(Command::new("redis-server").args(settings.split(' ')), port);
    run(&["queue", "status", "--name", "test", "--queue", &format!("redis://127.0.0.1:{port}")])
        .expect(3, "give 127.0.0.1:2 in --queue");
}

#[test]
fn a_worker_with_a_pods_credentials_heeds_a_signal_while_an_upload_hangs() {
    let (fleet, site) = (Fleet::new(), tree_site());
    let bucket = Site::new(|seen| match &*seen.path {
        "/pod" => {
            ok(r#"{"AccessKeyId":"of-the-pod","SecretAccessKey":"s","Token":"t","Expiration":"2999-01-01T00:00:00Z"}"#)
        }
        path if path.ends_with("seeds.txt") || path.ends_with("ranks.json") => {
            ok("").header("etag", "1").header("last-modified", "Mon, 01 Jan 2024 00:00:00 GMT")
        }
        _ => ok("").ending(Ending::NoAnswer),
    });
    let variables = [
        ("AWS_ENDPOINT", bucket.url_on("127.0.0.1", "")),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", bucket.url_on("127.0.0.1", "/pod")),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", fleet.desk.file("token", "t")),
        ("NO_PROXY", "127.0.0.1".into()),
        ("TMPDIR", fleet.desk.path("")),
    ];
    let start = |verb, args: &[&str]| fleet.command(verb, args).envs(variables.clone()).spawn().unwrap();
    Run::from(start("submit", &["--store", "s3://scans", &site.url("/1")]).wait_with_output().unwrap()).expect(0, "");
    let worker = start("work", &BROWSER_ARGS);
    let upload = || bucket.log().into_iter().find(|seen| seen.path.ends_with(".graphml"));
    wait_until("the graph is being uploaded", || upload().is_some());
    assert!(upload().unwrap().header("authorization").contains("of-the-pod"));
    signal(worker.id(), libc::SIGTERM);
    Run::from(worker.wait_with_output().unwrap()).expect(143, "");
}

#[test]
fn a_fleet_answers_banners_and_each_worker_logs_in_for_itself() {
    let (fleet, guarded, banners) = (Fleet::new(), crate::steps::guarded_site(9), Site::folder("consent"));
    let login = crate::steps::login_file(&fleet.desk, &guarded, "hunter2-and-then-some");
    let list = fleet.desk.file("list.txt", "?before");
    fleet.submit(&[&guarded.url("/1"), "--login", &login]).expect(2, "--login");
    fleet
        .submit(&[
            &guarded.url("/1"),
            &banners.url_on("a.localhost", "/late.html"),
            "--consent=reject",
            "--device=tablet",
            "--block",
            &list,
        ])
        .expect(0, "");
    Run::from(fleet.worker(&["--login", &login]).wait_with_output().unwrap()).expect(0, "");
    let scan = fleet.collect();
    scan.run.expect(0, "2 success");
    assert_eq!(
        (&scan.record("/late.html")["consent"]["outcome"], banners.hits("/echo?before")),
        (&"rejected".into(), 0)
    );
}

#[test]
fn workers_write_each_page_into_the_stores_tables_once() {
    let (fleet, site) = (Fleet::new(), Site::folder("audit"));
    let list = fleet.desk.file("list.csv", format!("5,{}\n9,{}", site.url("/watching.html"), site.url("/flows.html")));
    fleet.submit(&["-i", &list, "--format", "json,parquet"]).expect(0, "");
    for worker in [fleet.worker(&[]), fleet.worker(&[])] {
        Run::from(worker.wait_with_output().unwrap()).expect(0, "");
    }
    let stored = files_under(fleet.desk.path("store").as_ref());
    let in_store = |table: &str, column| {
        let parts = stored.iter().filter(|file| file.to_str().unwrap().contains(&format!("/tables/{table}-")));
        sorted(parts.flat_map(|file| crate::tables::parquet_column(file, column)).collect())
    };
    assert_eq!(in_store("pages", "list_rank"), ["5", "9"]);
    let collected = fleet.collect();
    for (table, column) in [("pages", "list_rank"), ("findings", "summary")] {
        let file = collected.root.join(format!("scrape/tables/{table}.parquet"));
        assert_eq!(in_store(table, column), sorted(crate::tables::parquet_column(&file, column)));
    }
}
