//! Reads the recorder's batches into one stream of events for each hub, and says whose turn it is.

use std::iter::{Flatten, Peekable};
use std::vec::IntoIter;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::capture::{DocumentLog, HubId, Millis, NodeRef};
use crate::recorder::{Batch, Event};

pub struct Stream {
    pub hub: HubId,
    pub events: Peekable<Flatten<IntoIter<Vec<Event>>>>,
}

impl Stream {
    /// The time of the act that comes next. The rest of an act is due at once.
    pub fn due_at(&mut self) -> Option<Millis> {
        self.events.peek().map(|event| if let Event::Act { tenths, .. } = event { *tenths as f64 / 10.0 } else { 0.0 })
    }
}

pub struct Streams {
    /// In the order of their realms.
    pub streams: Vec<Stream>,
    /// The owner element of each document whose window could reach that.
    pub reached_owners: HashMap<(HubId, NodeRef), NodeRef>,
    pub unreadable: u64,
}

impl Streams {
    pub fn read(log: &DocumentLog) -> Self {
        let parse = |json: &String| {
            serde_json::from_str(json)
                .inspect_err(|error| tracing::warn!(%error, "cannot read a batch from the recorder"))
                .ok()
        };
        let batches: Vec<Batch> = log.batches.par_iter().filter_map(parse).collect();
        let unreadable = (log.batches.len() - batches.len()) as u64;
        let (mut by_hub, mut reached_owners) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
        for Batch(hub, events) in batches {
            reached_owners.extend(events.iter().filter_map(|event| match *event {
                Event::WindowDocument { id, owner, .. } if owner != NodeRef(0) => Some(((hub, id), owner)),
                _ => None,
            }));
            by_hub.entry(hub).or_default().push(events);
        }
        // A hub that no realm of this log names belongs to the top document before or after this one.
        let stream = |(hub, _)| Some(Stream { hub, events: by_hub.remove(&hub)?.into_iter().flatten().peekable() });
        let streams = log.realms.iter().filter_map(|realm| realm.recorder).filter_map(stream).collect();
        Self { streams, reached_owners, unreadable }
    }
}
