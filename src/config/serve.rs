//! Serves a local folder on loopback: its own files only, with no listings and no dot-files.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use percent_encoding::percent_decode_str;
use tower_http::services::ServeDir;
use url::Url;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("{} has no index.html\nhint: name one of its HTML files", .0.display())]
    NoIndex(PathBuf),
    #[error("cannot serve {} on loopback port {port}: {cause}\nhint: a scan's URLs hold its port, so `resume` needs the same one free", root.display())]
    CannotListen { root: PathBuf, port: u16, cause: io::Error },
}

/// Each root with its port. They serve until the process ends.
#[derive(Default)]
pub struct Servers(pub Vec<(PathBuf, u16)>);

impl Servers {
    /// `path` is canonical.
    pub fn url_of(&mut self, path: &Path) -> Result<Url, ServeError> {
        let (root, file) = if path.is_dir() { (path, None) } else { (path.parent().unwrap_or(path), path.file_name()) };
        if file.is_none() && !root.join("index.html").is_file() {
            return Err(ServeError::NoIndex(root.into()));
        }
        let running = self.0.iter().find(|(other, _)| other == root).map(|(_, port)| *port);
        let port = running.map_or_else(|| self.serve(root, 0), Ok)?;
        let mut url = Url::parse(&format!("http://127.0.0.1:{port}/")).expect("it is valid");
        url.path_segments_mut().expect("it has a path").pop().push(&file.unwrap_or_default().to_string_lossy());
        Ok(url)
    }

    pub fn serve(&mut self, root: &Path, port: u16) -> Result<u16, ServeError> {
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?.port(), tokio::net::TcpListener::from_std(listener)?))
        };
        let (port, listener) = listen().map_err(|cause| ServeError::CannotListen { root: root.into(), port, cause })?;
        let own_root = root.to_owned();
        let guard = axum::middleware::from_fn(move |request, next| guard(own_root.clone(), request, next));
        let app = axum::Router::new().fallback_service(ServeDir::new(root)).layer(guard);
        tokio::spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), app).into_future());
        self.0.push((root.into(), port));
        Ok(port)
    }
}

async fn guard(root: PathBuf, request: Request, next: Next) -> Response {
    let relative = percent_decode_str(request.uri().path()).decode_utf8_lossy().into_owned();
    let path = root.join(relative.trim_start_matches('/'));
    let file = if path.is_dir() { path.join("index.html") } else { path };
    let is_hidden = |path: &Path| path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_inside = file.canonicalize().is_ok_and(|real| real.strip_prefix(&root).is_ok_and(|real| !is_hidden(real)));
    // Another name for this address is a web page's attempt at DNS rebinding.
    let host =
        request.headers().get(header::HOST).and_then(|host| host.to_str().ok()?.split(':').next()).unwrap_or_default();
    if !is_inside
        || is_hidden(Path::new(&relative))
        || !(host == "127.0.0.1" || host.rsplit('.').next() == Some("localhost"))
    {
        return (StatusCode::NOT_FOUND, "Not found").into_response();
    }
    let mut response = next.run(request).await;
    // Over HTTP, the browser would read a file that names no charset as Windows-1252.
    let is_html = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/html");
    if is_html
        && tokio::fs::read(&file).await.is_ok_and(|bytes| str::from_utf8(&bytes).is_ok_and(|text| !text.is_ascii()))
    {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    }
    response
}
