use crate::support::*;

/// Each page tells what it found of the pages before it, and then leaves all the traces it can.
fn tattling_site(extra: &'static str) -> Site {
    Site::new(move |seen| {
        match seen.path.as_str() {
        "/cookie.js" => ok("").header("cache-control", "max-age=999").header("set-cookie", "cached=1"),
        "/tag.js" if seen.header("if-none-match").is_empty() => ok("var tag = 'new'").header("etag", "\"1\"").header("cache-control", "no-cache"),
        "/tag.js" => ok("var tag = 'known'"),
        "/worker.js" => ok("onfetch = (event) => event.respondWith(new Response('<title>from the worker'))"),
        "/frame" => ok("<script>parent.postMessage(localStorage.n = (localStorage.n ?? '') + 'x', '*')</script>"),
        _ => ok(format!(
            "<script>const found = [document.cookie.replace('cached=1', ''), localStorage.k, sessionStorage.k, name, history.length, document.referrer]</script>{extra}<script>
             onmessage = (event) => document.title += event.data;
             indexedDB.databases().then((all) => {{ document.title += [found, all.length, document.cookie, window.tag]; indexedDB.open('d');
               document.cookie = 'k=1'; localStorage.k = sessionStorage.k = name = 1; history.pushState(0, '', '#x') }});
             onpagehide = () => localStorage.k = document.cookie = 'late=1'</script>"
        )),
    }
    })
}

fn titles(site: &Site, args: &[&str]) -> Vec<String> {
    let urls = ["/1", "/2", "/3"].map(|path| site.url(path));
    let titles = column(
        &crawl(&[&urls.each_ref().map(String::as_str)[..], &["-j", "1"], args].concat()).records.into(),
        "/title",
    );
    titles.iter().map(|title| format!("{} {}", title.replace('x', ""), title.matches('x').count())).collect()
}

#[test]
fn a_page_finds_nothing_of_the_pages_before_it() {
    let extras = [
        "",
        "<script src=cookie.js></script>",
        "<script src=tag.js></script>",
        "<iframe src='http://third.localhost:{port}/frame'></iframe>",
        "<script>navigator.serviceWorker.register('worker.js')</script>",
    ];
    for extra in extras {
        let titles = titles(&tattling_site(extra), &[]);
        assert!(titles[0].contains(",,,,") && titles[1] == titles[0] && titles[2] == titles[0], "{extra}: {titles:?}");
    }
}

#[test]
fn state_is_shared_or_the_cache_is_cold_on_request() {
    assert!(titles(&tattling_site(""), &["--keep-state"])[2].contains("k=1"));
    for (args, downloads) in [(&[][..], 1), (&["--fresh"], 3)] {
        let site = Site::new(|seen| {
            if seen.path == "/a.js" {
                ok("1").header("cache-control", "max-age=999")
            } else {
                ok("<script src=a.js></script>")
            }
        });
        titles(&site, args);
        assert_eq!(site.hits("/a.js"), downloads);
    }
}

#[test]
fn one_page_does_not_force_the_next_onto_https() {
    let (desk, port, site) = (Desk::new(), free_port(), Site::pages(&[("/", "<p>plain")]));
    let (key, certificate) = self_signed(&desk);
    desk.file(
        "strict",
        "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nStrict-Transport-Security: max-age=999\r\n\r\n<p>strict",
    );
    let mut server = std::process::Command::new("openssl");
    let serve = format!("s_server -HTTP -quiet -key {key} -cert {certificate} -accept 127.0.0.1:{port}");
    let _server = Guarded::start(server.args(serve.split(' ')).current_dir(desk.path("")), port);
    // The browser heeds the header only from a certificate that it trusts, which `--insecure` does not bring about.
    let digest = format!("openssl pkey -in {key} -pubout -outform der | openssl dgst -sha256 -binary | openssl base64");
    let digest: Run = std::process::Command::new("sh").args(["-c", &digest]).output().unwrap().into();
    let trust = format!("--browser-arg=--ignore-certificate-errors-spki-list={}", digest.stdout.trim());
    let (strict, plain) = (format!("https://a.test:{port}/strict"), site.url("/").replace("localhost", "a.test"));
    desk.crawl(&[&strict, &plain, "-j", "1", "--retries", "0", &trust]).run.expect(0, "2 success");
}
