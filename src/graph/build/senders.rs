//! Says which realm sent a request. A frame keeps its name as it navigates, so that alone cannot.

use foldhash::HashMap;

use crate::capture::{Batch, DocumentLog, Entry, Event, Exchange, Realm, RealmId};

pub struct Senders<'a> {
    realms: &'a [Realm],
    /// A `javascript:` URL gives a frame another realm under the same loader.
    by_loader: HashMap<&'a str, Vec<RealmId>>,
}

impl<'a> Senders<'a> {
    pub fn new(log: &'a DocumentLog, batches: &[Option<Batch>]) -> Self {
        let (mut loaders, mut by_loader) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for (entry, batch) in log.entries.iter().zip(batches) {
            match (entry, batch) {
                (Entry::FrameNavigated { frame, loader, .. }, _) => drop(loaders.insert(frame, loader.as_str())),
                (Entry::Batch { realm, .. }, Some(Batch(_, events))) => {
                    if let (Realm::Window { frame }, Some(Event::WindowDocument(..))) =
                        (&log.realms[realm.0], events.last())
                        && let Some(&loader) = loaders.get(frame)
                    {
                        by_loader.entry(loader).or_default().push(*realm);
                    }
                }
                _ => {}
            }
        }
        Self { realms: &log.realms, by_loader }
    }

    pub fn is_from(&self, exchange: &Exchange, realm: RealmId) -> bool {
        match &self.realms[realm.0] {
            Realm::Window { frame } => {
                exchange.worker.is_none()
                    && exchange.frame.as_ref() == Some(frame)
                    && self.by_loader.get(exchange.loader.as_str()).is_none_or(|realms| realms.contains(&realm))
            }
            Realm::Worker { .. } => exchange.worker == Some(realm),
        }
    }
}
