//! Runs the steps that the user gave for each page.

use std::time::{Duration, Instant};

use chromiumoxide::cdp::browser_protocol::input::{DispatchMouseEventParams, DispatchMouseEventType, MouseButton};
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use serde_json::{Value, json};

use super::idle::wait_for_idle;
use crate::browser::cdp::protocol::Evaluated;
use crate::browser::cdp::{BrowserLost, COMMAND_LIMIT};
use crate::browser::clock;
use crate::browser::tab::{Step, Tab};
use crate::capture::Failure;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// An endless feed has to end somewhere.
const MAX_SCROLLS: usize = 100;

#[derive(Debug)]
pub enum StepOutcome {
    Done,
    NoSuchElement,
}

pub async fn run_step(tab: &mut Tab, step: &Step, deadline: Instant) -> Result<StepOutcome, BrowserLost> {
    match step {
        Step::WaitFor(selector) => wait_for_element(tab, selector, deadline).await,
        Step::Click(selector) => click(tab, selector, deadline).await,
        Step::Scroll => scroll(tab, deadline).await.map(|()| StepOutcome::Done),
    }
}

async fn wait_for_element(tab: &mut Tab, selector: &str, deadline: Instant) -> Result<StepOutcome, BrowserLost> {
    while locate(tab, selector, false, deadline).await?.is_none() {
        if clock::now() >= deadline || tab.progress.crashed || tab.progress.failure.is_some() {
            tab.progress.fail(Failure::NeverMatched { selector: selector.into() });
            return Ok(StepOutcome::NoSuchElement);
        }
        tab.wait(deadline.min(clock::now() + POLL_INTERVAL), |_| false).await?;
    }
    Ok(StepOutcome::Done)
}

/// Calls a control in the top window. Gives "" if that cannot be done.
async fn ask_top(tab: &mut Tab, call: &str, deadline: Instant) -> Result<String, BrowserLost> {
    tab.wait(deadline, |tab| tab.progress.is_loaded() || tab.progress.failure.is_some()).await?;
    let Some(top) = tab.log.top_realm() else { return Ok(String::new()) };
    let call = tab.control(&top, call);
    tab.wait(deadline, |tab| tab.link.answered(&[call])).await?;
    Ok(tab.control_result(call).unwrap_or_default())
}

async fn locate(
    tab: &mut Tab,
    selector: &str,
    to_click: bool,
    deadline: Instant,
) -> Result<Option<(f64, f64)>, BrowserLost> {
    let centre = ask_top(tab, &format!("locate({}, {to_click})", json!(selector)), deadline).await?;
    Ok(serde_json::from_str(&centre).ok())
}

/// A page that lacks the element once it is idle is left as it is: not every page has the banner.
async fn click(tab: &mut Tab, selector: &str, deadline: Instant) -> Result<StepOutcome, BrowserLost> {
    wait_for_idle(tab, Duration::ZERO, deadline).await?;
    let Some((x, y)) = locate(tab, selector, true, deadline).await? else {
        return Ok(StepOutcome::NoSuchElement);
    };
    for kind in [DispatchMouseEventType::MousePressed, DispatchMouseEventType::MouseReleased] {
        let event = DispatchMouseEventParams {
            button: Some(MouseButton::Left),
            click_count: Some(1),
            ..DispatchMouseEventParams::new(kind, x, y)
        };
        let _ = tab.call::<Value>(event, deadline).await?;
    }
    Ok(StepOutcome::Done)
}

async fn scroll(tab: &mut Tab, deadline: Instant) -> Result<(), BrowserLost> {
    let mut rested = false;
    for _ in 0..MAX_SCROLLS {
        let moved = !ask_top(tab, "scrollOn()", deadline).await?.is_empty();
        if !moved && rested {
            break;
        }
        // At the bottom, the page may yet load more.
        if !moved {
            wait_for_idle(tab, Duration::ZERO, deadline).await?;
        }
        rested = !moved;
    }
    Ok(())
}

/// Whether an expression throws. The tab must not have visited a page yet.
pub async fn throws(tab: &mut Tab, expression: &str) -> Result<bool, BrowserLost> {
    let evaluate = EvaluateParams::new(format!("void {expression}"));
    let evaluated = tab.call::<Evaluated>(evaluate, clock::now() + COMMAND_LIMIT).await?;
    Ok(evaluated.map_err(|_| BrowserLost)?.exception_details.is_some())
}
