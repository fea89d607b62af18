//! A browser window in which a test reads and uses the pages that webvac writes, from `file://`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{Desk, wait_until};

pub struct Window {
    browser: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    /// Each URL that the page asked for.
    pub requests: Vec<String>,
    _profile: Desk,
}

impl Window {
    pub fn open(file: &Path) -> Self {
        let (program, profile) = (webvac::browser::find_browser(false).expect("the tests need Chromium"), Desk::new());
        // The browser speaks on descriptors 3 and 4.
        let mut browser = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"])
            .arg(program)
            .args(["--headless", "--no-sandbox", "--remote-debugging-pipe", "--no-proxy-server"])
            .args(["--host-resolver-rules=MAP * ~NOTFOUND", &format!("--user-data-dir={}", profile.path(""))])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(browser.stdout.take().unwrap());
        let mut window =
            Self { browser, replies, session: Value::Null, calls: 0, requests: Vec::new(), _profile: profile };
        let target = window.call("Target.createTarget", json!({ "url": "about:blank" }));
        window.session = window
            .call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }))["sessionId"]
            .take();
        window.call("Runtime.enable", json!({}));
        window.call("Network.enable", json!({}));
        window.resize(1280);
        window.call("Page.navigate", json!({ "url": url::Url::from_file_path(file).unwrap() }));
        window.until("location.protocol === 'file:' && document.readyState === 'complete'");
        window
    }

    /// Gives null for an error, which a page that is navigating can give.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        write!(self.browser.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut reply: Value =
                serde_json::from_slice(bytes.strip_suffix(b"\0").expect("the browser ended")).unwrap();
            assert_ne!(reply["method"], "Runtime.exceptionThrown", "{reply}");
            self.requests.extend(reply["params"]["request"]["url"].as_str().map(String::from));
            if reply["id"] == self.calls {
                return reply["result"].take();
            }
        }
    }

    pub fn resize(&mut self, width: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false }),
        );
    }

    pub fn value(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true, "awaitPromise": true }))
            ["result"]["value"]
            .take()
    }

    pub fn until(&mut self, condition: &str) {
        wait_until(condition, || self.value(&format!("Boolean({condition})")) == true);
    }

    pub fn texts(&mut self, css: &str) -> Vec<String> {
        let texts = self.value(&format!("{}.map((each) => each.textContent.trim())", shown(css, "")));
        serde_json::from_value(texts).unwrap()
    }

    /// Waits until an element that matches shows this text.
    pub fn sees(&mut self, css: &str, text: &str) -> &mut Self {
        self.until(&format!("{}.length", shown(css, text)));
        self
    }

    pub fn click(&mut self, css: &str, text: &str) -> &mut Self {
        self.sees(css, text).value(&format!("{}[0].click()", shown(css, text)));
        self
    }

    /// In place of what the search box had.
    pub fn search(&mut self, text: &str) -> &mut Self {
        self.sees("#search", "").value("search.focus(), search.select()");
        self.call("Input.insertText", json!({ "text": text }));
        self
    }

    pub fn press(&mut self, key: &str, code: u32) -> &mut Self {
        let text = if key == "Enter" { "\r" } else { "" };
        self.call(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text }),
        );
        self
    }

    pub fn back(&mut self) -> &mut Self {
        let here = self.value("location.href");
        self.value("history.back()");
        self.until(&format!("location.href !== {here} && document.readyState === 'complete'"));
        self
    }
}

fn shown(css: &str, text: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].filter((each) => each.checkVisibility() && each.textContent.includes({}))",
        json!(css),
        json!(text)
    )
}

impl Drop for Window {
    fn drop(&mut self) {
        // It ends when its pipe does.
        drop(self.browser.stdin.take());
        let _ = self.browser.wait();
    }
}
