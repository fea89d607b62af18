//! A web site on loopback that remembers what it was asked.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, Request, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use futures_util::{StreamExt, stream};

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

#[derive(Clone, Debug)]
pub struct Seen {
    pub host: String,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub at: Instant,
    /// How many requests for this host and path came before.
    pub repeat: usize,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| str::from_utf8(value.as_bytes()).unwrap())
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    #[default]
    Proper,
    NoAnswer,
    Stall,
    Endless,
    Broken,
}

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub ending: Ending,
}

/// `{port}` in a text body or a header becomes the site's port. The type comes from the path, unless a header gives it.
pub fn ok(body: impl Into<Vec<u8>>) -> Reply {
    Reply { status: 200, body: body.into(), ..Reply::default() }
}

pub fn redirect(to: &str) -> Reply {
    ok("").status(302).header("location", to)
}

pub fn links(targets: impl IntoIterator<Item = impl std::fmt::Display>) -> Reply {
    ok(targets.into_iter().map(|target| format!("<a href='{target}'>link</a> ")).collect::<String>())
}

impl Reply {
    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

pub fn missing() -> Reply {
    ok("missing").status(404)
}

pub struct Site {
    pub port: u16,
    log: Arc<Mutex<Vec<Seen>>>,
}

impl Site {
    pub fn pages(pages: &[(&str, &str)]) -> Self {
        Self::replies(pages.iter().map(|(path, body)| (*path, ok(*body))).collect())
    }

    /// A folder of `tests/pages`. Any other `.svg` is a pixel, `/sets-cookie` sets one, and `/echo` answers.
    pub fn folder(name: &'static str) -> Self {
        Self::new(move |seen| match seen.path.split('?').next().unwrap() {
            "/" => ok(page_file(&format!("{name}/index.html"))),
            "/echo" => ok("answered"),
            "/sets-cookie" => {
                ok(PIXEL).header("content-type", "image/svg+xml").header("set-cookie", "id=1; SameSite=None; Secure")
            }
            path => match std::fs::read(format!("{PAGES}/{name}{path}")) {
                Ok(bytes) => ok(bytes),
                Err(_) if path.ends_with(".svg") => ok(PIXEL),
                Err(_) => missing(),
            },
        })
    }

    pub fn replies(replies: Vec<(&str, Reply)>) -> Self {
        let replies: Vec<_> = replies.into_iter().map(|(path, reply)| (path.to_owned(), reply)).collect();
        Self::new(move |seen| {
            let found = replies.iter().find(|(path, _)| Some(path.as_str()) == seen.path.split('?').next());
            found.map_or_else(missing, |(_, reply)| reply.clone())
        })
    }

    /// `answer` may block.
    pub fn new(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, log, answer) =
            (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(Vec::<Seen>::new())), Arc::new(answer));
        let own_log = log.clone();
        let handle = move |request: Request| async move {
            let (mut parts, body) = request.into_parts();
            let _ = axum::body::to_bytes(body, usize::MAX).await;
            let host = parts.headers["host"].to_str().unwrap().split(':').next().unwrap().to_owned();
            let path = parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
            let repeat = own_log.lock().unwrap().iter().filter(|seen| seen.host == host && seen.path == path).count();
            let seen = Seen { host, path, headers: parts.headers.clone(), at: Instant::now(), repeat };
            own_log.lock().unwrap().push(seen.clone());
            if let Ok(upgrade) = WebSocketUpgrade::from_request_parts(&mut parts, &()).await {
                return upgrade.on_upgrade(|mut socket| async move {
                    while let Some(Ok(message)) = socket.recv().await
                        && socket.send(message).await.is_ok()
                    {}
                });
            }
            let reply = tokio::task::spawn_blocking(move || answer(&seen)).await.unwrap();
            respond(reply, parts.uri.path(), port).await
        };
        RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { port, log }
    }

    pub fn url(&self, path: &str) -> String {
        self.url_on("localhost", path)
    }

    pub fn url_on(&self, host: &str, path: &str) -> String {
        format!("http://{host}:{}{path}", self.port)
    }

    pub fn log(&self) -> Vec<Seen> {
        self.log.lock().unwrap().clone()
    }

    pub fn hits(&self, path: &str) -> usize {
        self.log().iter().filter(|seen| seen.path == path).count()
    }
}

async fn respond(reply: Reply, path: &str, port: u16) -> Response {
    let with_port = |text: &str| text.replace("{port}", &port.to_string());
    let mut response = Response::builder().status(reply.status);
    if reply.headers.iter().all(|(name, _)| name != "content-type") {
        let kind = match path.rsplit('.').next().unwrap() {
            "js" => "text/javascript",
            "css" => "text/css",
            "svg" => "image/svg+xml",
            "pdf" => "application/pdf",
            "txt" | "map" => "text/plain",
            _ => "text/html; charset=utf-8",
        };
        response = response.header("content-type", kind);
    }
    for (name, value) in &reply.headers {
        response = response.header(name, with_port(value).as_bytes());
    }
    let bytes = Bytes::from(str::from_utf8(&reply.body).map_or(reply.body.clone(), |text| with_port(text).into()));
    let first = stream::iter([Ok::<_, std::io::Error>(bytes.clone())]);
    let body = match reply.ending {
        Ending::Proper => Body::from(bytes),
        Ending::NoAnswer => std::future::pending().await,
        Ending::Stall => Body::from_stream(first.chain(stream::pending())),
        Ending::Endless => Body::from_stream(stream::repeat(bytes).map(Ok::<_, std::io::Error>)),
        Ending::Broken => Body::from_stream(stream::iter([Err::<Bytes, _>(std::io::Error::other("broken"))])),
    };
    response.body(body).unwrap()
}

const PAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pages");

pub fn page_file(path: &str) -> String {
    std::fs::read_to_string(format!("{PAGES}/{path}")).unwrap()
}

pub const PIXEL: &str = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>";

/// Polls for something that no event announces.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
