//! One table of all that a page asked for and that the browser carries out later, with no word of who asked:
//! a URL to be loaded, or code to be run.

use foldhash::HashMap;

use super::facts::{ActId, ListenerId, Moment, NodeId, Scope};
use super::frames::CLOCK_SLACK;
use crate::capture::{Millis, Text};
use crate::recorder::{DeferredKind, LoadOutcome};
use crate::urls::without_fragment;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Want {
    /// With no fragment.
    Url(String),
    /// By its SHA-256.
    Code(String),
}

impl Want {
    pub fn url(url: &str) -> Self {
        Self::Url(without_fragment(url).into())
    }

    pub fn code(text: &str) -> Self {
        Self::Code(crate::text::sha256_hex(text))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Asker {
    /// By an attribute such as `src`.
    Element(NodeId),
    /// By the CSS that the element holds.
    Css(NodeId),
    /// `script_type` is the graph's name for the script that the element runs.
    Script {
        element: NodeId,
        script_type: &'static str,
    },
    Handler(ListenerId),
    Call(ActId, DeferredKind),
    /// By a rule or font that a script made. `sheet` is the URL of its sheet, or else of its document.
    Rule {
        act: ActId,
        sheet: Text,
    },
}

#[derive(Clone, Debug)]
pub struct Intent {
    pub want: Want,
    pub asker: Asker,
    /// None while its element is where it loads nothing.
    pub scope: Option<Scope>,
    /// From here on, the asker is in the graph.
    pub made: Moment,
    /// The earliest time at which it can have been made.
    pub since: Millis,
    /// When it was seen to be over: its element loaded, or was given another URL.
    pub until: Millis,
    /// The parser asks for URLs before it has made their elements.
    pub is_in_markup: bool,
    /// An element's `load` or `error` event, or a handler's first run.
    pub outcome: Option<(Moment, LoadOutcome)>,
    /// The code itself.
    pub text: Option<Text>,
}

impl Intent {
    pub fn element(&self) -> Option<NodeId> {
        match self.asker {
            Asker::Element(element) | Asker::Css(element) | Asker::Script { element, .. } => Some(element),
            _ => None,
        }
    }

    pub fn was_made_by(&self, time: Millis) -> bool {
        self.since <= time + CLOCK_SLACK
    }

    pub fn was_over_by(&self, time: Millis) -> bool {
        self.until < time - CLOCK_SLACK
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntentId(usize);

pub type Found<'a> = (IntentId, &'a Intent);

pub struct Intents {
    all: Vec<Intent>,
    by_want: HashMap<Want, Vec<IntentId>>,
}

impl Intents {
    pub fn new(mut all: Vec<Intent>) -> Self {
        all.retain(|intent| intent.scope.is_some());
        all.sort_by_key(|intent| intent.made);
        let mut by_want: HashMap<_, Vec<_>> = HashMap::default();
        for (index, intent) in all.iter().enumerate() {
            by_want.entry(intent.want.clone()).or_default().push(IntentId(index));
        }
        Self { all, by_want }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Intent> + Clone {
        self.all.iter()
    }

    /// Oldest first. It is for effects that the browser places in no scope: a worker's start, and a navigation.
    pub fn anywhere(&self, want: &Want) -> impl Iterator<Item = Found<'_>> + use<'_> {
        self.by_want.get(want).into_iter().flatten().map(|&id| (id, &self.all[id.0]))
    }

    /// Oldest first.
    pub fn within(&self, scope: Scope, want: &Want) -> impl Iterator<Item = Found<'_>> + use<'_> {
        self.anywhere(want).filter(move |(_, intent)| intent.scope == Some(scope))
    }

    /// The intents that a request for a URL can stem from. The browser upgrades some `http:` URLs with no redirect.
    pub fn for_request(&self, scope: Scope, url: &str) -> Vec<Found<'_>> {
        let before_upgrade = url.strip_prefix("https:").map(|rest| format!("http:{rest}"));
        let urls = [url].into_iter().chain(before_upgrade.as_deref());
        urls.flat_map(|url| self.within(scope, &Want::url(url))).collect()
    }
}
