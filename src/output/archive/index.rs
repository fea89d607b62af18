//! The CDXJ index, by which replay tools find a URL's record.

use std::io::Write;

use jiff::Timestamp;
use url::Url;

use crate::scan::{ARCHIVE_INDEX, Scan, ScanError};

/// The URL in SURT form, as pywb and ReplayWeb.page write it, and the time.
pub(super) fn key(url: &Url, method: &str, sent: &[u8], at: Timestamp) -> String {
    let host = crate::urls::host_without_www(url).unwrap_or_default().rsplit('.').collect::<Vec<_>>().join(",");
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let mut query = url.query().unwrap_or_default().to_owned();
    if method != "GET" {
        let form = str::from_utf8(sent)
            .ok()
            .filter(|form| form.len() < 4096 && form.contains('=') && form.bytes().all(|byte| byte.is_ascii_graphic()));
        query += &format!("&__wb_method={method}&{}", form.unwrap_or_default());
    }
    let query = query.to_lowercase();
    let mut pairs: Vec<_> = query.split('&').filter(|pair| !pair.is_empty()).collect();
    pairs.sort_unstable();
    let path = Some(url.path().trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/").to_lowercase();
    format!(
        "{host}{port}){path}{}{} {}",
        if pairs.is_empty() { "" } else { "?" },
        pairs.join("&"),
        at.strftime("%Y%m%d%H%M%S")
    )
}

pub fn write_index(scan: &Scan) -> Result<(), ScanError> {
    let mut lines = Vec::new();
    for entry in scan.entries()? {
        let Some(part) = entry?.archive else { continue };
        for (key, fields) in part.index {
            let number = |name: &str| fields[name].as_u64().unwrap_or_default();
            let fields = serde_json::json!({
                "url": fields["url"], "mime": fields["mime"], "status": fields["status"], "digest": fields["digest"],
                "length": number("length").to_string(),
                "offset": (part.start + number("offset")).to_string(),
                "filename": part.path.rsplit('/').next(),
            });
            lines.push(format!("{key} {fields}").into_boxed_str());
        }
    }
    lines.sort_unstable();
    scan.write(ARCHIVE_INDEX, |out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))
}
