//! Remembers who asked for what happens later with no stack: a timer's string, a `javascript:` URL,
//! a form's navigation, and the load of a worker or a font.

use std::collections::VecDeque;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;

use super::actors::Actor;
use super::dom::DomId;
use super::{Builder, Patience};
use crate::capture::{Exchange, QueuedKind, Realm, RealmId, Text};
use crate::sha256_hex;
use crate::site::{without_fragment, without_query};

#[derive(Clone)]
struct Wish {
    actor: Actor,
    /// That of the actor's script.
    realm: Option<RealmId>,
    text: Text,
}

/// By the hash of the code, or for loads and forms by URL.
#[derive(Default)]
pub struct Queued(HashMap<(QueuedKind, String), VecDeque<Wish>>);

/// The places of the wishes from a realm that fits, or of all if none is, and whether their actors differ.
fn likeliest(wishes: &VecDeque<Wish>, fits: impl Fn(RealmId) -> bool) -> (Vec<usize>, bool) {
    let mut places: Vec<_> = (0..wishes.len()).filter(|&place| wishes[place].realm.is_some_and(&fits)).collect();
    if places.is_empty() {
        places.extend(0..wishes.len());
    }
    let differ = places.iter().any(|&place| wishes[place].actor.who != wishes[places[0]].actor.who);
    (places, differ)
}

impl Queued {
    /// The last code stays, as an interval compiles its string on every run.
    fn take(&mut self, kind: QueuedKind, key: &str, fits: impl Fn(RealmId) -> bool) -> Option<Wish> {
        let wishes = self.0.get_mut(&(kind, key.to_owned()))?;
        let (places, differ) = likeliest(wishes, fits);
        places.iter().for_each(|&place| wishes[place].actor.ambiguous |= differ);
        let first = *places.first()?;
        if places.len() > 1 || kind == QueuedKind::Form { wishes.remove(first) } else { Some(wishes[first].clone()) }
    }

    pub fn take_submitter(&mut self, url: &str) -> Option<Actor> {
        Some(self.take(QueuedKind::Form, without_query(url), |_| true)?.actor)
    }

    fn loads_of(&self, url: &str) -> Option<&VecDeque<Wish>> {
        self.0.get(&(QueuedKind::Load, without_fragment(url).to_owned()))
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
        self.queued.0.entry((kind, key)).or_default().push_back(Wish { actor: self.actor.clone(), realm, text });
    }

    pub(super) fn take_queued_code(&mut self, kind: QueuedKind, hash: &str, realm: RealmId) -> Option<(Actor, Text)> {
        self.queued.take(kind, hash, |other| other == realm).map(|wish| (wish.actor, wish.text))
    }

    /// Workers of one URL mostly start in the order that they were asked for.
    pub(super) fn starter_of_worker(&self, worker: RealmId) -> Option<Actor> {
        let url = self.url_of_worker(worker)?;
        let turn = (0..worker.0).filter(|&earlier| self.url_of_worker(RealmId(earlier)) == Some(url)).count();
        let wishes = self.queued.loads_of(url)?;
        let (_, differ) = likeliest(wishes, |_| true);
        Some(Actor { ambiguous: differ || turn >= wishes.len(), ..wishes.get(turn).or(wishes.back())?.actor.clone() })
    }

    /// The document's own script may yet be heard from, so another's wish counts only at the last.
    pub(super) fn starter_of_request(&self, exchange: &Exchange, document: DomId, patience: Patience) -> Option<Actor> {
        if let Some(worker) = exchange.worker.filter(|&worker| self.url_of_worker(worker) == Some(exchange.url())) {
            return self.starter_of_worker(worker);
        }
        let own = exchange.worker.or(self.frames.realm_of(document));
        let wishes = self.queued.loads_of(exchange.url())?;
        let (places, ambiguous) = likeliest(wishes, |realm| Some(realm) == own);
        let wish = Some(&wishes[places[0]]).filter(|wish| wish.realm == own || patience == Patience::LastChance)?;
        Some(Actor { ambiguous, ..wish.actor.clone() })
    }

    fn url_of_worker(&self, realm: RealmId) -> Option<&str> {
        match &self.log.realms[realm.0] {
            Realm::Worker { url, .. } => Some(url),
            Realm::Window { .. } => None,
        }
    }
}
