//! Other programs that tests start.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use super::{Desk, wait_until};

/// A server that is killed, with all its processes, when this is dropped.
pub struct Guarded(Child);

impl Guarded {
    pub fn start(command: &mut Command, port: u16) -> Self {
        let server = Self(
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        );
        wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: it is a group that this test started.
        unsafe { libc::kill(-(self.0.id() as i32), libc::SIGKILL) };
        let _ = self.0.wait();
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn browser_path() -> PathBuf {
    std::env::var_os("WEBVAC_BROWSER")
        .map(Into::into)
        .or(webvac::browser::find_browser(false))
        .expect("the tests need Chromium")
}

/// The paths of a key and of its certificate for `localhost`.
pub fn self_signed(desk: &Desk) -> (String, String) {
    let (key, certificate) = (desk.path("key.pem"), desk.path("certificate.pem"));
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    assert!(
        Command::new("openssl")
            .args(request.split(' '))
            .args(["-keyout", &key, "-out", &certificate])
            .output()
            .unwrap()
            .status
            .success()
    );
    (key, certificate)
}

/// The options for the headless shell and for the full browser.
pub fn both_browsers() -> [String; 2] {
    let found = [false, true].map(|is_full| webvac::browser::find_browser(is_full).expect("the tests need Chromium"));
    assert_ne!(found[0], found[1], "the tests need both the headless shell and the full browser");
    found.map(|path| format!("--browser={}", path.display()))
}

/// Passes each new connection on to the port that `target` then has. The older ones stay open. Gives its own port.
pub fn forward(port: u16, target: Arc<AtomicU16>) -> u16 {
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", target.load(Ordering::SeqCst))).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    port
}
