//! Remembers who asked for what happens later with no stack: a timer's string, a `javascript:` URL,
//! a form's navigation, and the load of a worker or a font.

use std::collections::VecDeque;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;

use super::actors::Actor;
use super::dom::DomId;
use super::{Builder, Patience};
use crate::capture::{Batch, Event, Exchange, QueuedKind, Realm, RealmId, Text};
use crate::sha256_hex;
use crate::site::{without_fragment, without_query};

#[derive(Clone)]
struct Wish {
    actor: Actor,
    /// That of the actor's script.
    realm: Option<RealmId>,
    text: Text,
}

pub struct Queued {
    /// By the hash of the code, or for loads and forms by URL.
    wishes: HashMap<(QueuedKind, String), VecDeque<Wish>>,
    /// How often the whole log has a call ask for each URL.
    calls: HashMap<String, usize>,
}

/// The place of a realm's first wish, or else of anyone's, and whether a later one has another actor.
fn likeliest(wishes: &VecDeque<Wish>, realm: Option<RealmId>) -> (usize, bool) {
    let first = realm.and_then(|_| wishes.iter().position(|wish| wish.realm == realm)).unwrap_or(0);
    (first, wishes.range(first..).any(|wish| wish.actor.who != wishes[first].actor.who))
}

impl Queued {
    pub fn new(batches: &[Option<Batch>]) -> Self {
        let mut calls = HashMap::default();
        for event in batches.iter().flatten().flat_map(|Batch(_, events)| events) {
            if let Event::QueuedCode(QueuedKind::Load, url) = event {
                *calls.entry(without_fragment(url).to_owned()).or_default() += 1;
            }
        }
        Self { wishes: HashMap::default(), calls }
    }

    /// The last code stays, as an interval compiles its string on every run.
    fn take(&mut self, kind: QueuedKind, key: &str, realm: Option<RealmId>) -> Option<Wish> {
        let wishes = self.wishes.get_mut(&(kind, key.to_owned()))?;
        let (first, differ) = likeliest(wishes, realm);
        if differ {
            wishes.range_mut(first..).for_each(|wish| wish.actor.ambiguous = true);
        }
        if first + 1 < wishes.len() || kind == QueuedKind::Form {
            wishes.remove(first)
        } else {
            wishes.get(first).cloned()
        }
    }

    pub fn take_submitter(&mut self, url: &str) -> Option<Actor> {
        Some(self.take(QueuedKind::Form, without_query(url), None)?.actor)
    }

    fn loads_of(&self, url: &str) -> Option<&VecDeque<Wish>> {
        self.wishes.get(&(QueuedKind::Load, without_fragment(url).to_owned()))
    }

    pub fn has_load(&self, url: &str) -> bool {
        self.loads_of(url).is_some()
    }
}

impl Builder<'_> {
    pub(super) fn queue_code(&mut self, kind: QueuedKind, given: &Text) {
        let (key, text) = match kind {
            QueuedKind::Timer => (sha256_hex(&**given), given.clone()),
            QueuedKind::Load => (without_fragment(given).into(), given.clone()),
            // A form's fields can take the place of its action's query.
            QueuedKind::Form => (without_query(given).into(), given.clone()),
            QueuedKind::Url => {
                let Some(url) = url::Url::parse(given).ok().filter(|url| url.scheme() == "javascript") else { return };
                let code = percent_decode_str(&url.as_str()["javascript:".len()..]).decode_utf8_lossy();
                (sha256_hex(&*code), Text::from(&*code))
            }
        };
        let realm = self.actor.script().map(|script| self.log.scripts[script.0].realm);
        self.queued.wishes.entry((kind, key)).or_default().push_back(Wish { actor: self.actor.clone(), realm, text });
    }

    pub(super) fn take_queued_code(&mut self, kind: QueuedKind, hash: &str, realm: RealmId) -> Option<(Actor, Text)> {
        self.queued.take(kind, hash, Some(realm)).map(|wish| (wish.actor, wish.text))
    }

    /// Workers of one URL mostly start in the order that they were asked for.
    pub(super) fn starter_of_worker(&self, worker: RealmId) -> Option<Actor> {
        let url = self.url_of_worker(worker)?;
        let turn = (0..worker.0).filter(|&earlier| self.url_of_worker(RealmId(earlier)) == Some(url)).count();
        let wishes = self.queued.loads_of(url)?;
        let (_, differ) = likeliest(wishes, None);
        Some(Actor { ambiguous: differ || turn >= wishes.len(), ..wishes.get(turn).or(wishes.back())?.actor.clone() })
    }

    /// A request can come before the word of the call that made it, so another realm's wish may have to wait.
    pub(super) fn starter_of_request(&self, exchange: &Exchange, document: DomId, patience: Patience) -> Option<Actor> {
        if let Some(worker) = exchange.worker.filter(|&worker| self.url_of_worker(worker) == Some(exchange.url())) {
            return self.starter_of_worker(worker);
        }
        let own = exchange.worker.or(self.frames.realm_of(document));
        let wishes = self.queued.loads_of(exchange.url())?;
        let (first, ambiguous) = likeliest(wishes, own);
        let has_more_to_come = self.queued.calls.get(exchange.url()).is_some_and(|&calls| calls > wishes.len());
        let must_wait = wishes[first].realm != own && has_more_to_come && patience == Patience::MayWait;
        (!must_wait).then(|| Actor { ambiguous, ..wishes[first].actor.clone() })
    }

    fn url_of_worker(&self, realm: RealmId) -> Option<&str> {
        match &self.log.realms[realm.0] {
            Realm::Worker { url, .. } => Some(url),
            Realm::Window { .. } => None,
        }
    }
}
