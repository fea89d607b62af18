//! Types marked values into a page's fields, key by key, and submits nothing.

use serde_json::json;

use super::probing::Prober;
use crate::browser::cdp::BrowserLost;
use crate::browser::cdp::commands::KeyAction::{KeyDown, KeyUp};
use crate::capture::TYPED_VALUES;

const MAX_FIELDS: usize = 20;

/// Gives the number of fields filled.
pub async fn fill_forms(prober: &mut Prober<'_>) -> Result<usize, BrowserLost> {
    let mut filled = 0;
    for window in prober.windows() {
        while let Some(kind) = prober.ask::<String>(&window, "nextField", json!([filled < MAX_FIELDS])).await? {
            let value = TYPED_VALUES.iter().find(|(own, _)| *own == kind).map_or("", |(_, value)| value);
            for key in value.chars().map(String::from) {
                prober.press(&key, 0, KeyDown).await?;
                prober.press(&key, 0, KeyUp).await?;
            }
            filled += 1;
        }
    }
    Ok(filled)
}
