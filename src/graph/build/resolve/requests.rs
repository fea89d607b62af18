//! Says who made each request. The browser names a script if one was on the stack, but never an element.

use foldhash::{HashMap, HashSet};

use super::actors::{Actor, Actors};
use super::imports::Imports;
use super::turns::Turns;
use super::workers::Workers;
use crate::capture::{Exchange, Outcome, ResourceKind, ScriptIndex, ServedBy};
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Asker, Found, Index, IntentId, Moment, NodeId, Scope, Want};
use crate::recorder::DeferredKind;
use crate::urls::without_query;

#[derive(Clone)]
pub struct Requester {
    pub actor: Attribution<Actor>,
    pub role: Role,
    /// From here on, an element that is the actor is in the graph.
    pub ready: Moment,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// The initiator's URL says what named this one: a style sheet, whose element is the actor, or the page before.
    Referred,
    Import,
    /// A frame is sent to a document, by the actor unless that is the parser.
    Navigation,
}

impl Requester {
    fn new(actor: Attribution<Actor>, role: Role) -> Self {
        Self { actor, role, ready: Moment::default() }
    }

    pub fn element(&self) -> Option<NodeId> {
        match self.actor.get() {
            Some(Actor::Element(element)) => Some(*element),
            _ => None,
        }
    }
}

pub struct Requests<'a> {
    pub requesters: Vec<Requester>,
    /// Under both the URL that was asked for and the one that answered.
    by_url: HashMap<&'a str, Vec<usize>>,
    /// Each element with a URL that it made a request for.
    requested: HashSet<(NodeId, Want)>,
}

impl<'a> Requests<'a> {
    pub fn resolve(index: &'a Index, actors: &Actors, workers: &Workers, imports: &Imports) -> Self {
        let requests = Self { requesters: Vec::new(), by_url: HashMap::default(), requested: HashSet::default() };
        let mut resolver =
            Resolver { index, workers, imports, requests, turns: Turns::new(actors), taken: HashSet::default() };
        for (number, exchange) in index.log.exchanges.iter().enumerate() {
            let requester = match index.request_scopes[number] {
                _ if index.log.navigation().is_some_and(|own| own.id == exchange.id) => {
                    Requester::new(Attribution::Known(Actor::Parser), Role::Referred)
                }
                Some(scope) => resolver.requester_of(exchange, scope),
                // The script of a service worker that never started belongs to no frame and no realm.
                None if exchange.frame.is_none() && exchange.kind == ResourceKind::Script => {
                    let intents = Vec::from_iter(index.intents.anywhere(&Want::url(exchange.url())));
                    Requester::new(resolver.caller_of(exchange, &intents), Role::Plain)
                }
                None => Requester::new(Attribution::Unknown, Role::Plain),
            };
            resolver.requests.requesters.push(requester);
            for url in exchange.hops[1..].last().map(|hop| &*hop.url).into_iter().chain([exchange.url()]) {
                resolver.requests.by_url.entry(url).or_default().push(number);
            }
        }
        resolver.requests
    }

    pub fn with_url(&self, url: &str) -> impl DoubleEndedIterator<Item = usize> + Clone + use<'_> {
        self.by_url.get(url).into_iter().flatten().copied()
    }

    /// For an element that loaded a URL with no request of its own, the request that served it.
    pub fn shared_by(&self, element: NodeId, url: &str, index: &Index) -> Option<usize> {
        let Want::Url(url) = Want::url(url) else { return None };
        let upgraded = url.strip_prefix("http:").map(|rest| format!("https:{rest}"));
        let urls = [Some(url), upgraded].into_iter().flatten();
        if urls.clone().any(|url| self.requested.contains(&(element, Want::Url(url)))) {
            return None;
        }
        urls.into_iter().find_map(|url| {
            self.with_url(&url).find(|&number| {
                let exchange = &index.log.exchanges[number];
                exchange.url() == url
                    && exchange.kind != ResourceKind::Document
                    && !matches!(exchange.outcome, Outcome::Unanswered)
            })
        })
    }
}

struct Resolver<'a, 'r> {
    index: &'a Index<'a>,
    workers: &'r Workers,
    imports: &'r Imports<'r>,
    requests: Requests<'a>,
    turns: Turns<'r>,
    /// The elements' intents that have their request.
    taken: HashSet<IntentId>,
}

impl Resolver<'_, '_> {
    fn requester_of(&mut self, exchange: &Exchange, scope: Scope) -> Requester {
        let initiator = &exchange.initiator;
        let on_stack = Attribution::among(Actor::of_stack(initiator.stack.iter().map(|frame| frame.script), None));
        if exchange.kind == ResourceKind::Document {
            return Requester::new(on_stack.or_else(|| self.submitter_of(exchange)), Role::Navigation);
        }
        let is_static_import = initiator.is_script && initiator.stack.is_empty() && initiator.url.is_some();
        let importer =
            if is_static_import { self.imports.importer_by_place(exchange, scope) } else { Attribution::Unknown };
        if importer.get().is_some() {
            return Requester::new(importer.map(Actor::of_script), Role::Import);
        }
        let intents = self.index.intents.for_request(scope, exchange.url());
        // A hit in the renderer's cache comes with the initiator of the first request, which may be another page's.
        let is_cached =
            exchange.hops[0].response.as_ref().is_some_and(|response| response.served_by == Some(ServedBy::Cache));
        let has_loaded = |(_, intent): &Found| intent.outcome.is_some();
        let sheet = self.sheet_behind(exchange, scope).filter(|_| !(is_cached && intents.iter().any(has_loaded)));
        let is_added_rule = |(_, intent): &Found| matches!(&intent.asker, Asker::Rule { sheet, .. } if Some(&**sheet) == initiator.url.as_deref());
        match sheet {
            // The sheet's own rules may name the URL as well.
            Some(_) if intents.iter().any(is_added_rule) => {
                return Requester::new(self.caller_of(exchange, &intents).doubted(), Role::Plain);
            }
            Some(requester) => return requester,
            None => {}
        }
        if let Some(requester) = self.element_behind(exchange, &intents) {
            return requester;
        }
        if on_stack.get().is_some() {
            let is_import = exchange.kind == ResourceKind::Script && exchange.worker.is_none();
            return Requester::new(on_stack, if is_import { Role::Import } else { Role::Plain });
        }
        if exchange.kind == ResourceKind::Script && (is_static_import || is_cached) {
            let importer = self.imports.importer_by_source(exchange.url(), scope, ScriptIndex(usize::MAX));
            if importer.get().is_some() {
                return Requester::new(importer.map(Actor::of_script), Role::Import);
            }
        }
        if let Some(requester) = is_static_import.then(|| self.behind_failed_module(exchange, scope)).flatten() {
            return requester;
        }
        let own_worker =
            exchange.worker.filter(|&realm| self.index.log.worker(realm).is_some_and(|own| own.url == exchange.url()));
        let actor = match own_worker {
            Some(worker) => self.workers.starter_of(worker),
            None => self.caller_of(exchange, &intents).or_else(|| parser_if_it_can(exchange)),
        };
        let repeated = actor.get().is_none().then(|| self.element_asking_again(exchange, &intents)).flatten();
        repeated.unwrap_or(Requester::new(actor, Role::Plain))
    }

    /// The parser asks for an element's URL again if what the preload scanner fetched proves unusable.
    fn element_asking_again(&self, exchange: &Exchange, intents: &[Found]) -> Option<Requester> {
        let is_parsers = !exchange.initiator.is_script && exchange.initiator.place.is_some();
        let (_, intent) =
            intents.iter().find(|(id, intent)| is_parsers && intent.is_in_markup && self.taken.contains(id))?;
        Some(Requester {
            actor: Attribution::Likeliest(Actor::Element(intent.element()?)),
            role: Role::Plain,
            ready: intent.made,
        })
    }

    /// A form's navigation starts with no stack. So does a link's and a refresh's, which count as the parser's.
    fn submitter_of(&mut self, exchange: &Exchange) -> Attribution<Actor> {
        let is_form = self.index.log.reason_for(exchange).is_none_or(|reason| reason.starts_with("formSubmission"));
        let calls = self.index.intents.anywhere(&Want::url(without_query(exchange.url()))).filter(|(_, intent)| {
            is_form
                && matches!(intent.asker, Asker::Call(_, DeferredKind::Form))
                && intent.was_made_by(exchange.sent_at())
        });
        self.turns.take(calls).map_or(Attribution::Known(Actor::Parser), |(_, submitter)| submitter)
    }

    /// The script that said it would load the URL.
    fn caller_of(&mut self, exchange: &Exchange, intents: &[Found]) -> Attribution<Actor> {
        let calls = intents.iter().copied().filter(|(_, intent)| {
            matches!(intent.asker, Asker::Call(_, DeferredKind::Load) | Asker::Rule { .. })
                && intent.was_made_by(exchange.sent_at())
        });
        self.turns.take(calls).map_or(Attribution::Unknown, |(_, caller)| caller)
    }

    /// If a style sheet named the URL: the link that applies that sheet, or else whoever requested it.
    fn sheet_behind(&self, exchange: &Exchange, scope: Scope) -> Option<Requester> {
        let (index, url) = (self.index, exchange.initiator.url.as_deref().filter(|_| !exchange.initiator.is_script)?);
        let sheets = self.requests.with_url(url).rev().filter(|&number| {
            index.log.exchanges[number].kind == ResourceKind::Stylesheet && index.request_scopes[number] == Some(scope)
        });
        let asked_url = sheets.clone().next().map_or(url, |newest| index.log.exchanges[newest].url());
        let applies = |(_, intent): &Found| {
            matches!(intent.asker, Asker::Element(link) if index.loading.get(&link).is_some_and(|link| link.is_related("stylesheet")))
                && (intent.is_in_markup || intent.was_made_by(exchange.sent_at()))
        };
        let links = index.intents.for_request(scope, asked_url).into_iter().filter(applies);
        let links =
            links.filter_map(|(_, link)| Some((Attribution::Known(Actor::Element(link.element()?)), link.made)));
        let mut bringers: Vec<_> = links.collect();
        if bringers.is_empty() {
            let requesters = sheets.map(|number| &self.requests.requesters[number]);
            bringers.extend(requesters.map(|requester| (requester.actor.clone(), requester.ready)));
        }
        let ready = bringers.first()?.1;
        let actor = Attribution::among(bringers.into_iter().map(|(actor, _)| actor)).and_then(|actor| actor);
        Some(Requester { actor, role: Role::Referred, ready })
    }

    /// The browser reports no module whose imports fail, so its request goes to whoever brought that module.
    fn behind_failed_module(&self, exchange: &Exchange, scope: Scope) -> Option<Requester> {
        let (index, importer) = (self.index, exchange.initiator.url.as_deref()?);
        let mut files = self.requests.with_url(importer);
        if let Some(file) = files.rfind(|&number| {
            index.log.exchanges[number].kind == ResourceKind::Script && index.request_scopes[number] == Some(scope)
        }) {
            return Some(self.requests.requesters[file].clone());
        }
        let name = exchange.url().rsplit('/').next()?;
        let inline = index.intents.iter().filter(|intent| {
            matches!(intent.asker, Asker::Script { script_type: "module", .. })
                && intent.scope == Some(scope)
                && intent.text.as_ref().is_some_and(|text| text.contains(name))
        });
        let actor = Attribution::among(inline.clone().filter_map(|intent| intent.element().map(Actor::Element)));
        Some(Requester { actor, role: Role::Plain, ready: inline.map(|intent| intent.made).next()? })
    }

    /// The earliest element that could have made the request and had not loaded the URL already.
    fn element_behind(&mut self, exchange: &Exchange, intents: &[Found]) -> Option<Requester> {
        let (initiator, at) = (&exchange.initiator, exchange.sent_at());
        // The preload scanner also reads text that is being written, and then gives a place as well as a stack.
        let may_be_preload = !initiator.is_script || initiator.place.is_some();
        let loading = |element: Option<NodeId>| self.index.loading.get(&element?);
        let fits = |(id, intent): &&Found| {
            let can_request = match (&intent.asker, loading(intent.element())) {
                (Asker::Css(_), _) => {
                    matches!(exchange.kind, ResourceKind::Image | ResourceKind::Font | ResourceKind::Stylesheet)
                }
                // An image that waits to be seen would have told of an answer.
                (_, Some(element)) if element.is_lazy && intent.until.is_infinite() => {
                    element.can_request(exchange.kind) && matches!(exchange.outcome, Outcome::Unanswered)
                }
                (_, element) => element.is_some_and(|element| element.can_request(exchange.kind)),
            };
            can_request
                && !self.taken.contains(id)
                && !intent.was_over_by(at)
                && (intent.was_made_by(at) || intent.is_in_markup && may_be_preload)
        };
        let fitting = || intents.iter().filter(fits);
        let is_lazy = |element| loading(element).is_some_and(|element| element.is_lazy);
        let &(id, best) = fitting().min_by_key(|(_, intent)| (intent.outcome.is_none(), is_lazy(intent.element())))?;
        let element = best.element()?;
        // With no `load` event to say that it loaded the URL, any other element or a script's rule may have.
        let has_rival = || {
            fitting().any(|(_, other)| other.element() != Some(element))
                || intents.iter().any(|(_, other)| matches!(other.asker, Asker::Rule { .. }))
        };
        let actor = Attribution::Known(Actor::Element(element));
        let actor = if best.outcome.is_none() && has_rival() { actor.doubted() } else { actor };
        self.taken.insert(id);
        self.requests.requested.extend([best.want.clone(), Want::url(exchange.url())].map(|want| (element, want)));
        Some(Requester { actor, role: Role::Plain, ready: best.made })
    }
}

/// For a request with no element and no script. The preload scanner asks for URLs whose elements may never be made,
/// and a `Link` header has none. An image or a font comes of a rule or an animation that no hook saw.
fn parser_if_it_can(exchange: &Exchange) -> Attribution<Actor> {
    use ResourceKind::*;
    let is_parsers = match exchange.kind {
        _ if exchange.initiator.is_script => false,
        Fetch | Xhr | WebSocket | EventSource | Ping | Preflight | Image | Font => false,
        // A worker's script is requested with no loader.
        _ => exchange.worker.is_none() && !exchange.loader.is_empty(),
    };
    Attribution::among(is_parsers.then_some(Actor::Parser))
}
