//! `doctor --install` against a mirror on loopback, and the GitHub Action's script.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::*;

fn zipped_shell(program: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().unix_permissions(0o755);
    zip.start_file("chrome-headless-shell-any/chrome-headless-shell", options).unwrap();
    zip.write_all(program).unwrap();
    zip.finish().unwrap().into_inner()
}

fn working_shell() -> Vec<u8> {
    zipped_shell(format!("#!/bin/sh\nexec '{}' \"$@\"", both_browsers()[0].trim_start_matches("--browser=")).as_bytes())
}

/// Its stable channel has the first version.
fn mirror(shells: Vec<(&'static str, Reply)>) -> Site {
    let release = |(version, _): &(&str, Reply)| {
        let shells = ["linux64", "linux-arm64", "mac-x64", "mac-arm64"]
            .map(|platform| json!({ "platform": platform, "url": format!("/{version}") }));
        json!({ "version": version, "downloads": { "chrome-headless-shell": shells } })
    };
    let versions = json!({ "versions": Vec::from_iter(shells.iter().map(release)) });
    let channels = json!({ "channels": { "Stable": release(&shells[0]) } });
    Site::new(move |seen| match &seen.path[1..] {
        "known-good-versions-with-downloads.json" => ok(versions.to_string()),
        "last-known-good-versions-with-downloads.json" => ok(channels.to_string()),
        path => shells.iter().find(|(version, _)| *version == path).map_or_else(missing, |(_, reply)| reply.clone()),
    })
}

fn doctor(desk: &Desk, mirror: &Site, args: &[&str]) -> Run {
    let mut command = webvac(&[&["doctor", "--index", &mirror.url("/")], &BROWSER_ARGS[..], args].concat());
    command.env("XDG_CACHE_HOME", desk.path("cache")).env("NO_PROXY", "*").env_remove("WEBVAC_BROWSER");
    command.output().unwrap().into()
}

#[test]
fn the_version_that_was_last_installed_is_the_one_that_runs() {
    let versions = ["150.0.1.0", "149.0.10.0", "149.0.9.0", "1490.0.0.0"];
    let (desk, mirror) = (Desk::new(), mirror(versions.map(|version| (version, ok(working_shell()))).into()));
    let browser = || doctor(&desk, &mirror, &[]).expect(0, "").stdout.clone();
    assert!(!browser().contains(&desk.path("cache")) && mirror.log().is_empty());
    for (asked, installed) in [(&["--install"][..], "150.0.1.0"), (&["--install", "149"], "149.0.10.0")] {
        doctor(&desk, &mirror, asked).expect(0, "");
        assert!(browser().contains(&format!("/{installed}/")));
    }
    let requests = mirror.log().len();
    doctor(&desk, &mirror, &["--install", "150.0.1.0"]).expect(0, "");
    assert!(browser().contains("/150.0.1.0/") && mirror.log().len() == requests);
    doctor(&desk, &mirror, &["--install", "12"]).expect(3, "has no headless shell 12 for");
}

#[test]
fn a_broken_download_leaves_nothing_behind() {
    let mut damaged = working_shell();
    damaged[90] ^= 1;
    let mirror = mirror(vec![
        ("1.0", ok(&working_shell()[..100])),
        ("2.0", ok(damaged)),
        ("3.0", ok("<html>Log in to the Wi-Fi")),
        ("4.0", missing()),
        ("5.0", ok(zipped(&[("a/other", b"")], zip::CompressionMethod::Stored))),
        ("6.0", ok(zipped(&[("a/../../../../out", b"")], zip::CompressionMethod::Stored))),
        ("../7", ok(working_shell())),
    ]);
    let desk = Desk::new();
    for version in ["1", "2", "3", "4", "5", "6"] {
        doctor(&desk, &mirror, &["--install", version]).expect(3, &format!("/{version}.0: "));
    }
    assert_eq!(Path::new(&desk.path("cache/webvac/browsers")).read_dir().unwrap().count(), 0);
    assert_eq!(files_under(desk.0.path()).len(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_shell_that_lacks_libraries_names_them_all_and_is_not_preferred() {
    let build = Desk::new();
    let script = "echo 'int main() {}' >a.c && cc -shared a.c -o libone.so && cp libone.so libtwo.so && cc a.c -L. -Wl,--no-as-needed -lone -ltwo";
    assert!(Command::new("sh").args(["-c", script]).current_dir(&build.0).status().unwrap().success());
    let (desk, mirror) =
        (Desk::new(), mirror(vec![("150.0", ok(zipped_shell(&std::fs::read(build.path("a.out")).unwrap())))]));
    doctor(&desk, &mirror, &["--install"]).expect(3, "missing: libone.so, libtwo.so");
    assert!(!doctor(&desk, &mirror, &[]).expect(0, "").stdout.contains("150.0/"));
}

#[test]
fn the_action_fails_outside_its_policy_or_on_a_lost_page_and_writes_the_summary() {
    let site =
        Site::new(
            |seen| if seen.path == "/gone" { missing() } else { ok("<script>document.cookie = 'id=1'</script>") },
        );
    let desk = Desk::new();
    desk.program(
        "bin/webvac",
        &format!(
            "[ $1 = crawl ] && shift && set -- crawl '{}' \"$@\"\nexec '{}' \"$@\"",
            BROWSER_ARGS.join("' '"),
            env!("CARGO_BIN_EXE_webvac")
        ),
    );
    let act = |urls: String, policy: &str| {
        let (summary, output) = (desk.file("summary", ""), desk.file("output", ""));
        let mut action = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/action"));
        action.current_dir(&desk.0).env("PATH", format!("{}:{}", desk.path("bin"), std::env::var("PATH").unwrap()));
        action.envs([
            ("INPUT_URLS", urls),
            ("INPUT_POLICY", desk.file("a policy", policy)),
            ("INPUT_OPTIONS", "--label $(x)".into()),
        ]);
        let run =
            Run::from(action.envs([("GITHUB_STEP_SUMMARY", &summary), ("GITHUB_OUTPUT", &output)]).output().unwrap());
        assert!(std::fs::read_to_string(output).unwrap().starts_with("scan="), "{}", run.stderr);
        (run.code, std::fs::read_to_string(summary).unwrap())
    };
    let allowing = "[before consent]\ncookie localhost id";
    assert_eq!(act(site.url("/"), allowing).0, 0);
    let (code, summary) = act(site.url("/"), "[before consent]");
    assert!(code == 1 && summary.contains("cookie localhost id"), "{summary}");
    let (code, summary) = act(format!("{}\n{}", site.url("/"), site.url("/gone")), allowing);
    assert!(code == 1 && summary.contains("may lack pages"), "{summary}");
}
