//! Calls the probe in a page's frames, and makes the input that a person would.

use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::browser::cdp::commands::{self, Command, KeyAction};
use crate::browser::cdp::protocol::{DomSnapshot, Evaluated, FrameOwner, IsolatedWorld, ResolvedNode};
use crate::browser::cdp::{BrowserLost, SessionId};
use crate::browser::collect::RealmKey;
use crate::browser::tab::Tab;
use crate::capture::FrameId;
use crate::probe::SOURCE;

const MAX_FRAMES: usize = 100;
const MAX_CLOSED_TREES: usize = 200;

/// In CSS pixels, from the corner of a frame's viewport.
pub type Point = (f64, f64);

/// A frame, and the realm that it now shows.
pub type Window = (FrameId, RealmKey);

/// A frame can go or navigate at any time. What it then cannot answer is `None`.
pub struct Prober<'a> {
    pub tab: &'a mut Tab,
    pub deadline: Instant,
}

macro_rules! or_none {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}

fn value_of<T: DeserializeOwned>(evaluated: Evaluated) -> Option<T> {
    if let Some(thrown) = evaluated.exception_details {
        tracing::debug!("the probe threw {:?}", thrown.exception.description);
    }
    serde_json::from_value(evaluated.result.value?).ok()
}

impl Prober<'_> {
    pub fn windows(&self) -> Vec<Window> {
        self.tab.log.windows().into_iter().take(MAX_FRAMES).collect()
    }

    async fn send<T: DeserializeOwned>(
        &mut self,
        session: &SessionId,
        command: Command,
    ) -> Result<Option<T>, BrowserLost> {
        Ok(self.tab.call_in(session, command, self.deadline).await?.ok())
    }

    async fn evaluate<T: DeserializeOwned>(
        &mut self,
        session: &SessionId,
        context: i64,
        code: &str,
    ) -> Result<Option<T>, BrowserLost> {
        let evaluate = commands::evaluate_in(context, code).by_value();
        Ok(self.send(session, evaluate).await?.and_then(value_of))
    }

    async fn context_in(&mut self, (frame, realm): &Window) -> Result<Option<i64>, BrowserLost> {
        if let Some(context) = self.tab.probes.get(realm) {
            return Ok(Some(*context));
        }
        let create = commands::create_world(frame, "probe");
        let context = or_none!(self.send::<IsolatedWorld>(&realm.0, create).await?).execution_context_id;
        let code = format!("{}; probe.useRules({}); 0", *SOURCE, self.rules_for(frame));
        or_none!(self.evaluate::<Value>(&realm.0, context, &code).await?);
        self.tab.probes.insert(realm.clone(), context);
        Ok(Some(context))
    }

    fn rules_for(&self, frame: &FrameId) -> Value {
        let Some(page) = self.tab.log.documents.last() else { return json!([]) };
        let url = page.frames.get(frame).and_then(|frame| frame.navigations.last()).map_or(&page.url, |last| &last.url);
        let rules = self.tab.context.settings.consent_rules.iter().filter(|rule| {
            let is_here = if *frame == page.frame { rule.in_top_frame } else { rule.in_other_frames };
            is_here && rule.urls.as_ref().is_none_or(|urls| urls.is_match(url))
        });
        rules.map(|rule| rule.json.clone()).collect()
    }

    /// Calls one of the probe's controls.
    pub async fn ask<T: DeserializeOwned>(
        &mut self,
        window: &Window,
        control: &str,
        arguments: Value,
    ) -> Result<Option<T>, BrowserLost> {
        let context = or_none!(self.context_in(window).await?);
        self.evaluate(&window.1.0, context, &format!("probe.{control}(...{arguments})")).await
    }

    /// Calls a control with a node as its first argument.
    async fn ask_about<T: DeserializeOwned>(
        &mut self,
        window: &Window,
        node: i64,
        control: &str,
        arguments: Value,
    ) -> Result<Option<T>, BrowserLost> {
        let (session, context) = (&window.1.0, or_none!(self.context_in(window).await?));
        let resolve = commands::resolve_node(node, Some(context));
        let object = or_none!(self.send::<ResolvedNode>(session, resolve).await?).object;
        let function = format!("function () {{ return probe.{control}(this, ...{arguments}); }}");
        let call = commands::call_on(&or_none!(object.object_id), &function).by_value();
        Ok(self.send(session, call).await?.and_then(value_of))
    }

    /// Hands the probes the closed shadow roots, which only the browser can list. Says whether there are any.
    pub async fn open_closed_trees(&mut self) -> Result<bool, BrowserLost> {
        let (windows, mut count) = (self.windows(), 0);
        let sessions: indexmap::IndexSet<_> = windows.iter().map(|(_, (session, _))| session).collect();
        for session in sessions {
            let snapshot = self.send::<DomSnapshot>(session, commands::capture_dom()).await?;
            let DomSnapshot { documents, strings } = snapshot.unwrap_or_default();
            let is = |index: usize, text: &str| strings.get(index).is_some_and(|own| **own == *text);
            for document in documents {
                let Some(window) = windows.iter().find(|(frame, _)| is(document.frame_id, frame)) else { continue };
                let (nodes, kinds) = (&document.nodes, &document.nodes.shadow_root_type);
                let closed = kinds.index.iter().zip(&kinds.value).filter(|(_, kind)| is(**kind, "closed"));
                let closed: indexmap::IndexSet<_> = closed.map(|(index, _)| *index).collect();
                let is_outermost = |index: &&usize| !closed.contains(&(nodes.parent_index[**index] as usize));
                for index in closed.iter().filter(is_outermost).take(MAX_CLOSED_TREES) {
                    self.ask_about::<Value>(window, nodes.backend_node_id[*index], "learnRootOf", json!([])).await?;
                    count += 1;
                }
            }
        }
        Ok(count > 0)
    }

    /// A point in a frame as the top frame has it. None if the frame is hidden or covered there.
    pub async fn in_page(&mut self, mut frame: FrameId, mut point: Point) -> Result<Option<Point>, BrowserLost> {
        let windows = self.windows();
        while let Some(parent) = self.tab.log.frame(&frame).map(|log| log.parent.clone()) {
            let outer = or_none!(windows.iter().find(|(other, _)| *other == parent));
            let owner = or_none!(self.send::<FrameOwner>(&outer.1.0, commands::get_frame_owner(&frame)).await?);
            point = or_none!(self.ask_about(outer, owner.backend_node_id, "outOfFrame", json!(point)).await?);
            frame = parent;
        }
        Ok(Some(point))
    }

    /// Calls one of the recorder's controls in the top window. Gives "" if that cannot be done.
    pub async fn ask_recorder(&mut self, call: &str) -> Result<String, BrowserLost> {
        let Some(top) = self.tab.log.top_realm() else { return Ok(String::new()) };
        let call = self.tab.control(&top, call);
        self.tab.wait(self.deadline, |tab| tab.link.answered(&[call])).await?;
        Ok(self.tab.control_result(call).unwrap_or_default())
    }

    pub async fn input(&mut self, command: Command) -> Result<(), BrowserLost> {
        self.tab.call::<Value>(command, self.deadline).await.map(drop)
    }

    /// Moves the pointer to a point of the top frame, and clicks this many times.
    pub async fn click(&mut self, (x, y): Point, clicks: i64) -> Result<(), BrowserLost> {
        self.input(commands::move_pointer(x, y)).await?;
        for count in 1..=clicks {
            for is_down in [true, false] {
                self.input(commands::use_left_button(is_down, x, y, count)).await?;
            }
        }
        Ok(())
    }

    /// `key` is a `KeyboardEvent`'s.
    pub async fn press(&mut self, key: &str, modifiers: i64, kind: KeyAction) -> Result<(), BrowserLost> {
        const CODES: [(&str, i64); 14] = [
            ("Backspace", 8),
            ("Tab", 9),
            ("Enter", 13),
            ("Escape", 27),
            (" ", 32),
            ("PageUp", 33),
            ("PageDown", 34),
            ("End", 35),
            ("Home", 36),
            ("ArrowLeft", 37),
            ("ArrowUp", 38),
            ("ArrowRight", 39),
            ("ArrowDown", 40),
            ("Delete", 46),
        ];
        const SHIFT: i64 = 8;
        let letter = key
            .parse::<char>()
            .ok()
            .filter(char::is_ascii_alphanumeric)
            .map(|letter| letter.to_ascii_uppercase() as i64);
        let text = if key == "Enter" { Some("\r") } else { Some(key).filter(|key| key.chars().count() == 1) };
        let text = text.filter(|_| kind == KeyAction::KeyDown && modifiers & !SHIFT == 0);
        let code = CODES.iter().find(|(name, _)| *name == key).map(|(_, code)| *code).or(letter);
        self.input(commands::use_key(kind, key, text, code, modifiers)).await
    }
}
