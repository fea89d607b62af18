//! Runs the steps that the user gave.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::forms::fill_forms;
use super::idle::{let_react, wait_for_load, watch};
use super::probing::{Point, Prober};
use crate::browser::cdp::commands::{self, KeyAction};
use crate::browser::cdp::protocol::Evaluated;
use crate::browser::cdp::{BrowserLost, COMMAND_LIMIT, Purpose};
use crate::browser::clock;
use crate::browser::tab::{Action, Patience, Selector, Step, Tab};
use crate::capture::{Failure, StepOutcome, StepReport};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// An endless feed has to end somewhere.
const MAX_SCROLLS: usize = 100;

/// Waiting for a page's own time moves the deadline on.
pub async fn run_steps(tab: &mut Tab, steps: &[Step], deadline: &mut Instant) -> Result<Vec<StepReport>, BrowserLost> {
    let (mut reports, mut is_file_broken) = (Vec::new(), false);
    for step in steps {
        let is_recorded = matches!(step.patience, Patience::Recorded(_));
        let outcome = match is_recorded && is_file_broken || !wait_for_load(tab, *deadline).await? {
            true => StepOutcome::Skipped,
            false => run_step(tab, step, deadline).await?,
        };
        if let Some((_, css)) =
            step.given_css().filter(|_| step.patience == Patience::Required && outcome != StepOutcome::Done)
        {
            tab.progress.fail(Failure::NeverMatched { selector: css.into() });
        }
        is_file_broken |= is_recorded && outcome != StepOutcome::Done;
        reports.push(StepReport { step: step.name.clone(), outcome });
    }
    // What the last step sets off is the user's wish, and must not be guarded against.
    if !steps.is_empty() {
        let_react(tab, *deadline).await?;
    }
    Ok(reports)
}

async fn run_step(tab: &mut Tab, step: &Step, deadline: &mut Instant) -> Result<StepOutcome, BrowserLost> {
    // A script that comes late would miss the typing.
    if matches!(step.action, Action::FillForms) && !watch(tab, deadline).await? {
        return Ok(StepOutcome::Failed);
    }
    // A page binds its controls some time after it has drawn them.
    if step.uses_pointer() && !let_react(tab, *deadline).await? {
        return Ok(StepOutcome::Failed);
    }
    let limit = match step.patience {
        Patience::Required => *deadline,
        Patience::Optional => clock::now(),
        Patience::Recorded(millis) => (clock::now() + Duration::from_millis(millis)).min(*deadline),
    };
    // What `--wait-for` waits for may hang on media or a server, whose time cannot be skipped.
    let (may_skip, mut tries) = (step.patience != Patience::Required, 0);
    let was_watched = matches!(step.action, Action::FillForms);
    loop {
        let mut prober = Prober { tab, deadline: *deadline };
        prober.ask_recorder("releaseContent()").await?;
        if matches!(tries, 1 | 2) || tries % 20 == 19 {
            prober.open_closed_trees().await?;
        }
        let outcome = try_action(&mut prober, &step.action).await?;
        tries += 1;
        match (outcome, tries) {
            (StepOutcome::Done, _) => return Ok(outcome),
            _ if tab.progress.crashed || tab.progress.failure.is_some() => return Ok(StepOutcome::Failed),
            (_, 1) if may_skip => _ = let_react(tab, *deadline).await?,
            (_, 2) if may_skip && !was_watched => _ = watch(tab, deadline).await?,
            _ if clock::now() >= limit => return Ok(outcome),
            _ => _ = tab.wait(clock::now() + POLL_INTERVAL, |_| false).await?,
        }
    }
}

async fn try_action(prober: &mut Prober<'_>, action: &Action) -> Result<StepOutcome, BrowserLost> {
    let done_if = |is_done, otherwise| if is_done { StepOutcome::Done } else { otherwise };
    match action {
        Action::Click { selectors } => return click(prober, selectors, 1).await,
        Action::DoubleClick { selectors } => return click(prober, selectors, 2).await,
        Action::Hover { selectors } => return click(prober, selectors, 0).await,
        Action::Change { selectors, value, in_frame } => {
            match in_frames(prober, *in_frame, "enter", json!([selectors, value])).await? {
                Some(way) if way == "type" => prober.input(commands::insert_text(value)).await?,
                way => return Ok(done_if(way.is_some(), StepOutcome::NoSuchElement)),
            }
        }
        Action::Scroll { selectors, x, y } => {
            let scrolled = in_frames(prober, true, "scroll", json!([selectors, x, y])).await?;
            return Ok(done_if(scrolled.is_some(), StepOutcome::NoSuchElement));
        }
        Action::KeyDown { key, modifiers } => prober.press(key, *modifiers, KeyAction::KeyDown).await?,
        Action::KeyUp { key, modifiers } => prober.press(key, *modifiers, KeyAction::KeyUp).await?,
        Action::Navigate { url } => {
            let (tab, deadline) = (&mut *prober.tab, prober.deadline);
            let_react(tab, deadline).await?;
            tab.link.send(&tab.link.page.clone(), commands::navigate(url.as_str(), None), Purpose::Navigation);
            tab.wait(deadline, |tab| !tab.link.owed().any(|(_, purpose)| matches!(purpose, Purpose::Navigation)))
                .await?;
            return Ok(done_if(let_react(tab, deadline).await?, StepOutcome::Failed));
        }
        Action::WaitForElement { selectors, operator, count, visible } => {
            let (found, wanted) = (count_matches(prober, selectors, visible.is_some()).await?, count.unwrap_or(1));
            let holds = match operator.as_deref() {
                Some("==") => found == wanted,
                Some("<=") => found <= wanted,
                _ => found >= wanted,
            };
            return Ok(done_if(holds == visible.unwrap_or(true), StepOutcome::TimedOut));
        }
        Action::WaitForExpression { expression } => {
            let answer = prober.ask_recorder(&format!("holdsUnrecorded(() => ({expression}\n))")).await?;
            return Ok(done_if(!answer.is_empty(), StepOutcome::TimedOut));
        }
        Action::ScrollToEnd => scroll_to_end(prober).await?,
        Action::FillForms => return Ok(done_if(fill_forms(prober).await? > 0, StepOutcome::NoSuchElement)),
    }
    Ok(StepOutcome::Done)
}

/// The answer of the first frame that has one, or only of the top frame.
async fn in_frames(
    prober: &mut Prober<'_>,
    in_any: bool,
    control: &str,
    arguments: Value,
) -> Result<Option<Value>, BrowserLost> {
    for window in prober.windows().into_iter().take(if in_any { usize::MAX } else { 1 }) {
        if let Some(answer) = prober.ask(&window, control, arguments.clone()).await? {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

async fn count_matches(prober: &mut Prober<'_>, selectors: &[Selector], must_show: bool) -> Result<usize, BrowserLost> {
    let mut count = 0;
    for window in prober.windows() {
        count += prober.ask::<usize>(&window, "count", json!([selectors, must_show])).await?.unwrap_or_default();
    }
    Ok(count)
}

async fn click(prober: &mut Prober<'_>, selectors: &[Selector], clicks: i64) -> Result<StepOutcome, BrowserLost> {
    for window in prober.windows() {
        if let Some(point) = prober.ask::<Point>(&window, "aim", json!([selectors])).await?
            && let Some(point) = prober.in_page(window.0, point).await?
        {
            return prober.click(point, clicks).await.map(|()| StepOutcome::Done);
        }
    }
    Ok(if count_matches(prober, selectors, false).await? > 0 {
        StepOutcome::Covered
    } else {
        StepOutcome::NoSuchElement
    })
}

async fn scroll_to_end(prober: &mut Prober<'_>) -> Result<(), BrowserLost> {
    let mut rested = false;
    for _ in 0..MAX_SCROLLS {
        in_frames(prober, false, "noteRows", json!([])).await?;
        let moved = !prober.ask_recorder("scrollOn()").await?.is_empty();
        if !moved && rested {
            break;
        }
        // At the bottom, the page may yet load more.
        if !moved {
            let_react(prober.tab, prober.deadline).await?;
        }
        rested = !moved;
    }
    Ok(())
}

/// What `--scroll` saw of the lists that drop their rows, for [`Snapshot`](crate::capture::Snapshot).
pub async fn recycled_lists(tab: &mut Tab) -> Result<Vec<(String, String)>, BrowserLost> {
    if !tab.settings().steps.iter().any(|step| matches!(step.action, Action::ScrollToEnd)) {
        return Ok(Vec::new());
    }
    let prober = &mut Prober { tab, deadline: clock::now() + COMMAND_LIMIT };
    in_frames(prober, false, "noteRows", json!([])).await?;
    let lists = in_frames(prober, false, "recycledLists", json!([])).await?;
    Ok(lists.and_then(|lists| serde_json::from_value(lists).ok()).unwrap_or_default())
}

/// Whether an expression throws. The tab must not have visited a page yet.
pub async fn throws(tab: &mut Tab, expression: &str) -> Result<bool, BrowserLost> {
    let evaluate = commands::evaluate(&format!("void {expression}"));
    let evaluated = tab.call::<Evaluated>(evaluate, clock::now() + COMMAND_LIMIT).await?;
    Ok(evaluated.map_err(|_| BrowserLost)?.exception_details.is_some())
}
