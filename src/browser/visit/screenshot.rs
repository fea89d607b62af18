//! Takes a picture of the whole page, in strips where it is taller than the browser can paint at once.

use std::io::{Cursor, Write};
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use crate::browser::cdp::BrowserLost;
use crate::browser::cdp::commands;
use crate::browser::tab::Tab;

const STRIP_HEIGHT: u32 = 8192;
const MAX_HEIGHT: u32 = 200_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LayoutMetrics {
    css_content_size: Size,
}

#[derive(Deserialize)]
struct Size {
    height: f64,
}

#[derive(Deserialize)]
struct Picture {
    data: String,
}

/// A PNG as wide as the viewport, or none if the page cannot be painted in time.
pub async fn screenshot(tab: &mut Tab, deadline: Instant) -> Result<Option<Vec<u8>>, BrowserLost> {
    let viewport = tab.settings().viewport;
    let Ok(metrics) = tab.call::<LayoutMetrics>(commands::get_layout_metrics(), deadline).await? else {
        return Ok(None);
    };
    let (width, height) =
        (u32::from(viewport.width), (metrics.css_content_size.height as u32).clamp(viewport.height.into(), MAX_HEIGHT));
    let mut strips = Vec::new();
    for top in (0..height).step_by(STRIP_HEIGHT as usize) {
        let capture = commands::capture_strip(top, width, STRIP_HEIGHT.min(height - top), height > STRIP_HEIGHT);
        let picture = tab.call::<Picture>(capture, deadline).await?;
        match picture.ok().and_then(|picture| BASE64_STANDARD.decode(picture.data).ok()) {
            Some(strip) => strips.push(strip),
            None => {
                tracing::warn!("the browser could not take a screenshot in time");
                tab.residue.spoilt = true;
                return Ok(None);
            }
        }
    }
    if strips.len() == 1 {
        return Ok(strips.pop());
    }
    let joined = tokio::task::spawn_blocking(move || join(&strips, width, height)).await;
    Ok(joined.ok().and_then(|png| png.inspect_err(|error| tracing::warn!(%error, "cannot join a screenshot")).ok()))
}

/// Row by row, as the whole picture could take a gigabyte.
fn join(strips: &[Vec<u8>], width: u32, height: u32) -> std::io::Result<Vec<u8>> {
    let mut joined = Vec::new();
    let mut encoder = png::Encoder::new(&mut joined, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    let mut rows = writer.stream_writer()?;
    for strip in strips {
        let mut reader = png::Decoder::new(Cursor::new(strip)).read_info()?;
        let samples = reader.output_color_type().0.samples();
        while let Some(row) = reader.next_row()? {
            let opaque: Vec<u8> = row.data().chunks(samples).flat_map(|pixel| pixel.iter().take(3)).copied().collect();
            rows.write_all(&opaque)?;
        }
    }
    rows.finish()?;
    writer.finish()?;
    Ok(joined)
}
