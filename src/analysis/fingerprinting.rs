//! Says which scripts fingerprint the browser, by what they do. The tests for canvas, fonts and audio build on those of
//! Englehardt and Narayanan (2016).

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::techniques::technique_of;
use super::{Analysis, Link};
use crate::graph::{Edge, EdgeType, Key, NodeIndex, NodeType};

/// A chart or a game draws more texts than this.
const MOST_TEXTS_DRAWN: usize = 6;
const FEWEST_LETTERS_DRAWN: usize = 10;
const FEWEST_FONTS: usize = 50;
/// Of fonts that are each tried before several others, which only a test for their presence does.
const FEWEST_FONTS_WITH_FALLBACKS: usize = 15;
/// Analytics scripts read up to about this many facts about the device, so it proves nothing alone.
const FEWEST_DEVICE_FACTS: usize = 10;
const UNMASKED_RENDERER: &str = "[37446]";

pub struct Fingerprinter<'a> {
    pub script: Link,
    /// Each technique that it uses, with the edge that shows it best.
    pub techniques: Vec<(&'static str, &'a Edge)>,
    /// The first edge by which it had done enough to be judged.
    pub proof: &'a Edge,
    /// All its calls to APIs that fingerprinting research watches.
    pub calls: Vec<(&'a str, &'a Edge)>,
}

/// What one script did.
#[derive(Default)]
struct Conduct<'a> {
    calls: Vec<(&'a str, &'a Edge)>,
    /// Each `font-family` that it gave to an element.
    families: Vec<(&'a str, &'a Edge)>,
    made_a_canvas: bool,
    /// It gave a picture of its own to an image or a link.
    shows_a_picture: bool,
}

fn arguments(call: &Edge) -> Value {
    serde_json::from_str(call.text(Key::Args)).unwrap_or_default()
}

fn first_text(call: &Edge) -> String {
    arguments(call)[0].as_str().unwrap_or_default().into()
}

impl<'a> Conduct<'a> {
    fn calls_to(&self, endings: &[&str]) -> impl Iterator<Item = &'a Edge> {
        self.calls.iter().filter(|(api, _)| endings.iter().any(|ending| api.ends_with(ending))).map(|(_, call)| *call)
    }

    fn first(&self, endings: &[&str]) -> Option<&'a Edge> {
        self.calls_to(endings).next()
    }

    /// A call does not name its canvas, so each `getContext` is taken to start a new drawing.
    fn canvas(&self) -> Option<&'a Edge> {
        let is_its_own = self.made_a_canvas || self.first(&["OffscreenCanvas.getContext"]).is_some();
        let drawings = self.calls.split(|(api, _)| api.ends_with(".getContext"));
        let read = drawings
            .into_iter()
            .find_map(|calls| Self { calls: calls.into(), ..Self::default() }.sample_read_back())?;
        (is_its_own && !self.shows_a_picture || self.device().is_some()).then_some(read)
    }

    /// It draws a line of text that it has no need to lay out, and reads the pixels back without loss.
    fn sample_read_back(&self) -> Option<&'a Edge> {
        let drawn: IndexMap<_, _> =
            self.calls_to(&[".fillText", ".strokeText"]).map(|call| (first_text(call), call)).collect();
        let measured: HashSet<_> = self.calls_to(&[".measureText"]).map(first_text).collect();
        let is_sample = |text: &String| {
            text.chars().filter(char::is_ascii).collect::<HashSet<_>>().len() >= FEWEST_LETTERS_DRAWN
                && !measured.contains(text)
        };
        let sample = drawn.keys().find(|text| is_sample(text)).filter(|_| drawn.len() <= MOST_TEXTS_DRAWN)?;
        let drawing = self.calls_to(&[".fillText", ".strokeText"]).find(|call| first_text(call) == *sample)?;
        let is_lossless = |call: &&Edge| !["jpeg", "webp"].iter().any(|format| call.text(Key::Args).contains(format));
        let is_large = |call: &&Edge| {
            [2, 3].iter().all(|side| arguments(call)[side].as_f64().is_some_and(|pixels| pixels >= 16.0))
        };
        let exports = self.calls_to(&[".toDataURL", ".toBlob", ".convertToBlob"]).filter(is_lossless);
        exports.chain(self.calls_to(&[".getImageData"]).filter(is_large)).find(|read| read.id > drawing.id)
    }

    fn fonts(&self) -> Option<&'a Edge> {
        let distinct = |endings| self.calls_to(endings).map(|call| call.text(Key::Args)).collect::<HashSet<_>>().len();
        let mut measured = HashMap::<_, usize>::new();
        self.calls_to(&[".measureText"]).for_each(|call| *measured.entry(call.text(Key::Args)).or_default() += 1);
        // Fitting a text to a box tries one font in many sizes.
        let set: HashSet<_> = self
            .calls_to(&[".font.set"])
            .map(|call| call.text(Key::Args).replace(|digit: char| digit.is_ascii_digit(), ""))
            .collect();
        if set.len() >= FEWEST_FONTS && measured.values().any(|count| *count >= FEWEST_FONTS) {
            return self.first(&[".measureText"]);
        }
        if distinct(&["FontFaceSet.check"]) >= FEWEST_FONTS {
            return self.first(&["FontFaceSet.check"]);
        }
        let mut fallbacks = HashMap::<_, HashSet<_>>::new();
        for (font, fallback) in self.families.iter().filter_map(|(family, _)| family.split_once(',')) {
            fallbacks.entry(font).or_default().insert(fallback);
        }
        let probed = fallbacks.values().filter(|fallbacks| fallbacks.len() > 1).count();
        self.families.first().map(|(_, edge)| *edge).filter(|_| probed >= FEWEST_FONTS_WITH_FALLBACKS)
    }

    /// It makes a tone only to read the samples.
    fn audio(&self) -> Option<&'a Edge> {
        self.first(&[".createOscillator"])?;
        let rendered =
            self.first(&[".createDynamicsCompressor"]).and(self.first(&["OfflineAudioContext.startRendering"]));
        rendered.or_else(|| self.first(&[".createScriptProcessor"]).and(self.first(&[".getFloatFrequencyData"])))
    }

    fn webgl(&self) -> Option<&'a Edge> {
        let renderer = self.calls_to(&[".getParameter"]).find(|call| call.text(Key::Args) == UNMASKED_RENDERER);
        renderer.or_else(|| self.calls_to(&[".getShaderPrecisionFormat"]).nth(11))
    }

    /// It opens a connection only to read its own addresses.
    fn webrtc(&self) -> Option<&'a Edge> {
        self.first(&[".createDataChannel"]).and(self.first(&[".createOffer"]))?;
        self.first(&[".candidate.get", ".localDescription.get"]).filter(|_| self.first(&[".getUserMedia"]).is_none())
    }

    fn device(&self) -> Option<&'a Edge> {
        let is_fact = |api: &str| {
            api.ends_with(".get")
                && ["Navigator.", "WorkerNavigator.", "Screen."].iter().any(|start| api.starts_with(start))
        };
        let facts: IndexMap<_, _> = self.calls.iter().copied().filter(|(api, _)| is_fact(api)).collect();
        facts.values().nth(FEWEST_DEVICE_FACTS).copied()
    }

    /// Canvas, fonts and audio each prove it alone. The others have everyday uses, so it takes two.
    fn verdict(self, script: Link) -> Option<Fingerprinter<'a>> {
        let shown = |tests: &[(&'static str, Option<&'a Edge>)]| {
            tests.iter().filter_map(|&(name, edge)| Some((name, edge?))).collect::<Vec<_>>()
        };
        let proofs = shown(&[("canvas", self.canvas()), ("fonts", self.fonts()), ("audio", self.audio())]);
        let battery = self.first(&["BatteryManager.level.get"]);
        let signs = shown(&[
            ("webgl", self.webgl()),
            ("webrtc", self.webrtc()),
            ("battery", battery),
            ("device", self.device()),
        ]);
        let mut sign_edges: Vec<_> = signs.iter().map(|(_, edge)| *edge).collect();
        sign_edges.sort_by_key(|edge| edge.id);
        let proof =
            proofs.iter().map(|(_, edge)| *edge).chain(sign_edges.get(1).copied()).min_by_key(|edge| edge.id)?;
        let calls = self.calls.into_iter().filter(|(api, _)| technique_of(api).is_some()).collect();
        Some(Fingerprinter { script, techniques: [proofs, signs].concat(), proof, calls })
    }
}

impl Fingerprinter<'_> {
    pub fn techniques_of_calls(&self) -> BTreeSet<&'static str> {
        let called = self.calls.iter().filter_map(|(api, _)| technique_of(api));
        called.chain(self.techniques.iter().map(|(name, _)| *name)).collect()
    }
}

impl<'a> Analysis<'a> {
    pub fn fingerprinters(&self) -> Vec<Fingerprinter<'a>> {
        let mut conducts: IndexMap<Link, Conduct> = IndexMap::new();
        let node = |index: NodeIndex| &self.page.graph[index];
        for (source, edge, target) in self.page.edges().filter(|(source, ..)| node(*source).kind == NodeType::Script) {
            let (api, author) = (|| node(target).text(Key::Method), || self.actor(source, edge).author());
            match edge.kind {
                EdgeType::JsCall if api().contains('.') => {
                    conducts.entry(author()).or_default().calls.push((api(), edge))
                }
                EdgeType::CreateNode if node(target).text(Key::TagName) == "CANVAS" => {
                    conducts.entry(author()).or_default().made_a_canvas = true;
                }
                EdgeType::SetAttribute if is_own_picture(edge) => {
                    conducts.entry(author()).or_default().shows_a_picture = true
                }
                EdgeType::SetAttribute => {
                    if let Some(family) = font_family_in(edge) {
                        conducts.entry(author()).or_default().families.push((family, edge));
                    }
                }
                _ => {}
            }
        }
        conducts.into_iter().filter_map(|(script, conduct)| conduct.verdict(script)).collect()
    }
}

fn is_own_picture(edge: &Edge) -> bool {
    ["src", "href"].contains(&edge.text(Key::Key))
        && ["data:image/png", "blob:"].iter().any(|start| edge.text(Key::Value).starts_with(start))
}

/// Brave names the property in the edge's key.
fn font_family_in(edge: &Edge) -> Option<&str> {
    match edge.text(Key::Key) {
        "style" => edge.text(Key::Value).rsplit_once("font-family:")?.1.split(';').next().map(str::trim),
        "font-family" => Some(edge.text(Key::Value)),
        _ => None,
    }
}
