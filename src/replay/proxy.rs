//! An HTTP proxy on loopback that answers from the archives, and never connects to anything.
//!
//! Each browser context has one of its own. That is how a request is known to be a given page's, whatever its
//! `Referer` says.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, Request, Response, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rcgen::PublicKeyData;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::answer;
use super::fields::SentBody;
use super::files::ReplayError;
use super::index::Index;
use super::matching::{Playback, Wanted};
use super::record::normal_url;
use super::warc::MAX_REQUEST_BYTES;
use crate::capture::{Replayed, body_hash, now};
use crate::text::printable;

const TLS_HANDSHAKE: u8 = 0x16;

/// The archives of a crawl, and the certificate under which all their hosts are served.
pub struct Replay {
    index: Index,
    tls: TlsAcceptor,
    /// SHA-256 of the certificate's public key in base64, by which the browser is told to trust it. The key is made
    /// for this run, and never stored.
    pub key_hash: String,
}

impl std::fmt::Debug for Replay {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Replay of {} records", self.index.records.len())
    }
}

fn new_certificate() -> Result<(TlsAcceptor, String), Box<dyn std::error::Error>> {
    let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed(["replay.invalid".into()])?;
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![cert.der().clone()], PrivatePkcs8KeyDer::from(signing_key.serialize_der()).into())?;
    Ok((Arc::new(config).into(), body_hash(&signing_key.subject_public_key_info())))
}

impl Replay {
    pub fn open(paths: &[PathBuf]) -> Result<Self, ReplayError> {
        let (tls, key_hash) = new_certificate().map_err(|error| ReplayError::Certificate(error.to_string()))?;
        Ok(Self { index: Index::open(paths)?, tls, key_hash })
    }

    pub fn pages(&self) -> impl Iterator<Item = &str> {
        self.index.pages.iter().map(String::as_str)
    }
}

/// Listens until it is dropped.
pub struct ReplayProxy {
    pub address: SocketAddr,
    player: Arc<Player>,
    listening: JoinHandle<()>,
}

struct Player {
    replay: Arc<Replay>,
    playback: Mutex<Playback>,
}

impl ReplayProxy {
    pub async fn start(replay: &Arc<Replay>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let player = Arc::new(Player { replay: replay.clone(), playback: Mutex::default() });
        let (address, own) = (listener.local_addr()?, player.clone());
        let listening = tokio::spawn(async move {
            let mut listener = listener;
            loop {
                // This one waits out errors such as too many open files.
                let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
                tokio::spawn(own.clone().serve_browser(stream));
            }
        });
        Ok(Self { address, player, listening })
    }

    /// The requests from here on are this page's.
    pub fn begin_page(&self, url: &Url) {
        *self.player.playback.lock() = Playback::of_page(normal_url(url.as_str()));
    }
}

impl Drop for ReplayProxy {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

fn server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server.auto_date_header(false);
    server
}

impl Player {
    async fn serve_browser(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request: Request<Incoming>| async {
            if request.method() != Method::CONNECT {
                return self.clone().respond(request.uri().to_string(), request).await;
            }
            tokio::spawn(self.clone().serve_tunnel(request));
            Ok(Response::new(Body::empty()))
        });
        let _ = server().serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    }

    /// A tunnel carries TLS, or for a `ws:` URL plain HTTP.
    async fn serve_tunnel(self: Arc<Self>, connect: Request<Incoming>) -> Option<()> {
        let host = connect.uri().authority()?.to_string();
        let mut tunnel = BufReader::new(TokioIo::new(hyper::upgrade::on(connect).await.ok()?));
        if tunnel.fill_buf().await.ok()?.first() == Some(&TLS_HANDSHAKE) {
            self.serve_origin(format!("https://{host}"), self.replay.tls.accept(tunnel).await.ok()?).await
        } else {
            self.serve_origin(format!("http://{host}"), tunnel).await
        }
    }

    async fn serve_origin(self: &Arc<Self>, origin: String, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let service = service_fn(|request: Request<Incoming>| {
            self.clone().respond(format!("{origin}{}", request.uri()), request)
        });
        server().serve_connection(TokioIo::new(stream), service).await.ok()
    }

    async fn respond(self: Arc<Self>, url: String, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let sent = axum::body::to_bytes(Body::new(body), MAX_REQUEST_BYTES as usize).await;
        let answered = tokio::task::spawn_blocking(move || self.answer(normal_url(&url)?, &head, &sent.ok()?)).await;
        Ok(answered.ok().flatten().unwrap_or_else(answer::miss))
    }

    fn answer(&self, url: Url, head: &Parts, sent: &[u8]) -> Option<Response<Body>> {
        let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        if text(header::UPGRADE).is_some() {
            return None;
        }
        let range = text(header::RANGE).and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
        let wanted = Wanted {
            method: head.method.to_string(),
            url,
            sent: SentBody::new(sent, text(header::CONTENT_TYPE).unwrap_or_default(), now()),
            range: range.and_then(|(first, last)| Some((first.parse().ok()?, last.parse().ok()))),
        };
        let (index, mut playback) = (&self.replay.index, self.playback.lock());
        let is_opening = playback.opens_with(&wanted.url);
        let found = playback.find(index, &wanted);
        // A preflight that was archived for one request would refuse another's method, headers or origin.
        let is_preflight = text(header::ACCESS_CONTROL_REQUEST_METHOD).is_some();
        if is_preflight && !found.is_some_and(|found| found.is_exact) {
            return Some(answer::preflight(&head.headers));
        }
        let (found, record) = found.map(|found| (found, &index.records[found.record]))?;
        if let Some(own) = normal_url(&record.url).filter(|own| is_opening && own.origin() != wanted.url.origin()) {
            playback.reopen_at(own);
            return Some(answer::redirect(&record.url));
        }
        drop(playback);
        let response = answer::archived(record, &wanted.url, &head.headers)
            .inspect_err(|error| {
                tracing::warn!("cannot read the archive's record of {}: {error}", printable(&record.url))
            })
            .ok()?;
        Some(if found.is_exact { response } else { answer::mark(response, &Replayed::Inexact(record.url.to_string())) })
    }
}
