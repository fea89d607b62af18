//! Finds a page's consent banner in any of its frames, and answers it click by click.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::idle::let_react;
use super::probing::{Point, Prober, Window};
use crate::browser::cdp::BrowserLost;
use crate::browser::clock;
use crate::browser::tab::Tab;
use crate::capture::{Choice, Consent, ConsentOutcome};

/// A second layer can have a switch for each of hundreds of vendors.
const MAX_MOVES: usize = 400;
const MAX_ANSWERS: usize = 4;
/// How often the page gets time to show a second layer, or to take the banner away.
const MAX_WAITS: usize = 2;
const NOTING_LIMIT: Duration = Duration::from_secs(3);
const MAX_TCF_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct Survey {
    banner: Option<String>,
    /// It has a control that answers, and is not only a notice.
    asks: bool,
    /// Somewhere on the banner.
    point: Point,
    has_floating_frame: bool,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Move {
    Answer {
        point: Point,
    },
    Open {
        point: Point,
    },
    Toggle {
        point: Point,
    },
    Wait,
    /// With no reason, the banner has no control for what was asked.
    Stuck {
        reason: String,
    },
}

struct Banner {
    name: String,
    asks: bool,
    window: Window,
}

/// Every frame is searched if the search is `thorough`, and otherwise only where one floats over the page.
async fn find_banners(
    prober: &mut Prober<'_>,
    thorough: bool,
    is_second_layer: bool,
) -> Result<Vec<Banner>, BrowserLost> {
    let mut banners = Vec::new();
    for (number, window) in prober.windows().into_iter().enumerate() {
        let Some(survey) = prober.ask::<Survey>(&window, "survey", json!([is_second_layer])).await? else { continue };
        if let Some(name) = survey.banner
            && prober.in_page(window.0.clone(), survey.point).await?.is_some()
        {
            banners.push(Banner { name, asks: survey.asks, window });
        }
        if !thorough && (!banners.is_empty() || number == 0 && !survey.has_floating_frame) {
            break;
        }
    }
    // A frame lies over the page that holds it.
    banners.reverse();
    banners.sort_by_key(|banner| !banner.asks);
    Ok(banners)
}

async fn find_thoroughly(prober: &mut Prober<'_>, is_second_layer: bool) -> Result<Option<Banner>, BrowserLost> {
    let mut banners = find_banners(prober, true, is_second_layer).await?;
    if !banners.iter().any(|banner| banner.asks) && prober.open_closed_trees().await? {
        banners = find_banners(prober, true, is_second_layer).await?;
    }
    Ok(banners.into_iter().next())
}

/// The page must have had its time.
pub async fn answer_banner(mut prober: Prober<'_>, choice: Choice) -> Result<Consent, BrowserLost> {
    let Some(mut banner) = find_thoroughly(&mut prober, false).await? else { return Ok(Consent::default()) };
    let name = Some(banner.name.clone());
    let ended = |outcome, reason: &str| {
        Ok(Consent {
            banner: name.clone(),
            outcome,
            reason: (!reason.is_empty()).then(|| reason.into()),
            tcf_string: None,
        })
    };
    let answered = if choice == Choice::Accept { ConsentOutcome::Accepted } else { ConsentOutcome::Rejected };
    prober.ask_recorder("releaseContent()").await?;
    let (mut answers, mut waits, mut has_opened) = (0, 0, false);
    for _ in 0..MAX_MOVES {
        let next = prober.ask::<Move>(&banner.window, "nextMove", json!([choice, has_opened])).await?;
        match &next {
            Some(Move::Answer { point } | Move::Open { point } | Move::Toggle { point }) => {
                let Some(point) = prober.in_page(banner.window.0.clone(), *point).await? else {
                    return ended(ConsentOutcome::Failed, "something covers the banner");
                };
                if matches!(next, Some(Move::Answer { .. })) {
                    answers += 1;
                    prober.tab.log.consent_given(choice);
                }
                prober.click(point, 1).await?;
                has_opened |= matches!(next, Some(Move::Open { .. }));
                if matches!(next, Some(Move::Toggle { .. })) {
                    continue;
                }
                waits = 0;
            }
            Some(Move::Wait) => {}
            _ if (answers > 0 || has_opened) && waits < MAX_WAITS => waits += 1,
            _ if answers > 0 => break,
            Some(Move::Stuck { reason }) if !reason.is_empty() => return ended(ConsentOutcome::Failed, reason),
            None => return ended(ConsentOutcome::Failed, "the banner went away with no answer"),
            _ if choice == Choice::Reject => {
                return ended(ConsentOutcome::NoWayToReject, "the banner has no control that rejects");
            }
            _ => return ended(ConsentOutcome::Failed, "the banner has no control that accepts"),
        }
        if !let_react(prober.tab, prober.deadline).await? || clock::now() >= prober.deadline {
            return ended(ConsentOutcome::Failed, "the page failed or timed out after the click");
        }
        match find_thoroughly(&mut prober, has_opened && answers == 0).await? {
            Some(next) if next.asks || answers == 0 => banner = next,
            _ if answers > 0 => return ended(answered, ""),
            _ => {}
        }
        if answers >= MAX_ANSWERS {
            break;
        }
    }
    ended(
        ConsentOutcome::Failed,
        if answers > 0 { "the banner stayed after its answer" } else { "the banner has too many steps" },
    )
}

/// Once the recording is over: notes a banner that was not sought before, and reads the TCF string.
pub async fn note_banner(tab: &mut Tab, consent: &mut Consent, was_sought: bool) -> Result<(), BrowserLost> {
    // Most pages are spared the search. Nearly every banner has one of these words in its text or its markup.
    static SIGNS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i-u)(?u:[^.])cookie|consent|gdpr|sp_message|\bcmp").expect("it is valid"));
    let html = tab.log.documents.last().and_then(|document| document.html.as_deref()).unwrap_or_default();
    let needs_search = !was_sought && SIGNS.is_match(html);
    let has_closed_trees = needs_search && html.contains("shadowrootmode=\"closed\"");
    let reason = tab.settings().consent.map(|_| "the page did not finish loading".to_owned());
    let mut prober = Prober { tab, deadline: clock::now() + NOTING_LIMIT };
    if needs_search {
        if has_closed_trees {
            prober.open_closed_trees().await?;
        }
        if let Some(banner) = find_banners(&mut prober, false, false).await?.pop() {
            let outcome = if reason.is_some() { ConsentOutcome::Failed } else { ConsentOutcome::Untouched };
            *consent = Consent { banner: Some(banner.name), outcome, reason, tcf_string: None };
        }
    }
    if consent.banner.is_some() {
        let text = prober.ask_recorder("tcfString()").await?;
        consent.tcf_string = Some(text).filter(|text| (1..=MAX_TCF_BYTES).contains(&text.len()));
    }
    Ok(())
}
