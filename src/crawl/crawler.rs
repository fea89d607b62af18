//! What all of a crawl's workers share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;
use url::Url;

use super::pace::cores;
use super::robots::RobotsCache;
use super::{Frontier, Pipeline, Stop};
use crate::browser::Browsers;
use crate::config::CrawlConfig;
use crate::output::archive::Payloads;
use crate::scan::{Entry, Scan};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    Running,
    /// Visits under way may end.
    Draining,
    /// Only pages already captured are finished.
    Halting,
}

pub struct Crawler<F> {
    pub frontier: F,
    pub(super) config: CrawlConfig,
    pub(super) browsers: Browsers,
    /// Where pages' files are written.
    pub(super) scan: Scan,
    pub(super) pipeline: Pipeline,
    pub(super) robots: RobotsCache,
    /// When this process last had an answer, and from where.
    pub(super) last_answer: Mutex<Option<(Instant, Url)>>,
    pub(super) logging_in: tokio::sync::Mutex<()>,
    pub(super) payloads: Payloads,
    /// Bounds the captures that wait in memory to be written.
    pub(super) writers: Arc<Semaphore>,
    /// Fixed at the start, as the number of cores can change under a crawl.
    pub(super) writer_count: usize,
    pub(super) phase: watch::Sender<Phase>,
    pub(super) stop: Mutex<Option<Stop>>,
    /// Why each download that would fail again did.
    pub(super) refused_downloads: Mutex<HashMap<String, String>>,
    pub(super) on_page: Box<dyn Fn(&Entry) + Send + Sync>,
}

impl<F: Frontier> Crawler<F> {
    pub fn new(
        config: CrawlConfig,
        browsers: Browsers,
        pipeline: Pipeline,
        scan: Scan,
        frontier: F,
        on_page: impl Fn(&Entry) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let writer_count = cores() + 1;
        Arc::new(Self {
            frontier,
            config,
            browsers,
            scan,
            pipeline,
            robots: RobotsCache::default(),
            logging_in: Default::default(),
            payloads: Payloads::default(),
            writers: Arc::new(Semaphore::new(writer_count)),
            writer_count,
            last_answer: Mutex::default(),
            phase: watch::Sender::new(Phase::Running),
            stop: Mutex::default(),
            refused_downloads: Mutex::default(),
            on_page: Box::new(on_page),
        })
    }

    /// The first reason is the one reported, unless a graver one follows.
    pub fn stop(&self, reason: Stop) {
        let phase = if matches!(reason, Stop::TimeLimit) { Phase::Draining } else { Phase::Halting };
        let mut stop = self.stop.lock();
        if matches!((&*stop, &reason), (None | Some(Stop::TimeLimit), _) | (Some(Stop::AuthWall(_)), Stop::Error(_))) {
            *stop = Some(reason);
        }
        self.phase.send_if_modified(|current| phase > *current && std::mem::replace(current, phase) != phase);
    }

    pub(super) async fn reached(&self, phase: Phase) {
        let _ = self.phase.subscribe().wait_for(|current| *current >= phase).await;
    }
}
