//! The CDXJ index, by which replay tools find a URL's record.

use std::io::Write;

use crate::scan::{ARCHIVE_INDEX, Scan, ScanError};

pub fn write_index(scan: &Scan) -> Result<(), ScanError> {
    let mut lines = Vec::new();
    for entry in scan.entries()? {
        let Some(part) = entry?.archive else { continue };
        for (key, fields) in part.index {
            let number = |name: &str| fields[name].as_u64().unwrap_or_default();
            let mut listed = serde_json::json!({
                "url": fields["url"], "mime": fields["mime"], "status": fields["status"], "digest": fields["digest"],
                "length": number("length").to_string(),
                "offset": (part.start + number("offset")).to_string(),
                "filename": part.path.rsplit('/').next(),
            });
            for name in ["method", "requestBody"].into_iter().filter(|name| !fields[name].is_null()) {
                listed[name] = fields[name].clone();
            }
            lines.push(format!("{key} {listed}").into_boxed_str());
        }
    }
    lines.sort_unstable();
    scan.write(ARCHIVE_INDEX, |out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))
}
