//! Which rows a listing keeps.

use indexmap::IndexSet;
use serde_json::Value;

use crate::analysis::{Analysis, Link};
use crate::graph::{Key, NodeIndex};
use crate::urls::party_of_text;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Filter {
    /// Only this party: a registrable domain, `first` or `third`
    #[arg(long, value_name = "DOMAIN")]
    pub party: Option<String>,
    /// Only in the frame with this id, or with this text in its URL
    #[arg(long, value_name = "ID|TEXT")]
    pub frame: Option<String>,
    /// Only by the script with this id, or with this text in its URL or source
    #[arg(long, value_name = "ID|TEXT")]
    pub script: Option<String>,
    /// Only rows with this text in a value, in any letter case
    #[arg(long)]
    pub text: Option<String>,
}

impl Filter {
    pub fn admits(&self, party: &str, own: &str) -> bool {
        self.party.as_ref().is_none_or(|wanted| match &*wanted.to_lowercase() {
            "first" => party == own,
            "third" => party != own,
            name => name == party || party_of_text(&format!("http://{name}")).is_some_and(|own| own == party),
        })
    }
}

pub fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(own) => own.to_lowercase().contains(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        // Every row names its frame and its phase, and every request its referrer.
        Value::Object(members) => members.iter().any(|(key, member)| {
            !["frame", "phase", "category", "request_headers"].contains(&&**key) && mentions(member, text)
        }),
        _ => false,
    }
}

impl Analysis<'_> {
    pub fn is_named(&self, node: NodeIndex, wanted: &str, texts: [&str; 2]) -> bool {
        let is_id = wanted.strip_prefix('n').is_some_and(|digits| digits.parse::<u64>().is_ok());
        if is_id { self.id(node) == wanted } else { texts.iter().any(|text| text.contains(wanted)) }
    }

    pub fn scripts_matching(&self, wanted: &str) -> IndexSet<Link> {
        // A loader's source names the file that it loads, and is not what a URL asks for.
        let is_a_url = self.scripts.values().any(|script| script.url.contains(wanted));
        let source = |node: NodeIndex| if is_a_url { "" } else { self.page.graph[node].text(Key::Source) };
        let matching =
            self.scripts.iter().filter(|(node, script)| self.is_named(**node, wanted, [script.url, source(**node)]));
        matching.map(|(&node, _)| Link::Script(node)).collect()
    }
}
