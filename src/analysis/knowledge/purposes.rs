//! What well-known cookies are for.

use std::path::Path;
use std::sync::LazyLock;

use super::domains::tsv_rows;
use crate::urls::party_of_host;
use crate::urls::wildcard_matches;

static BUILT_IN: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let known = |purpose: &str, domain: &str, name: &str| Known {
        pattern: name.into(),
        domain: (!domain.is_empty()).then(|| domain.into()),
        purpose: purpose.into(),
    };
    let rows = tsv_rows(include_str!("cookies.tsv"));
    rows.flat_map(|[purpose, domain, names]| names.split(' ').map(move |name| known(purpose, domain, name))).collect()
});

struct Known {
    pattern: String,
    /// A registrable one. With none, the cookie can be on any site.
    domain: Option<String>,
    purpose: String,
}

#[derive(Default)]
pub struct Purposes(Vec<Known>);

impl Purposes {
    /// Reads the Open Cookie Database.
    pub fn read(path: &Path) -> Result<Self, String> {
        let refuse = |problem: String| format!("cannot read {}: {problem}", path.display());
        let bytes = std::fs::read(path).map_err(|error| refuse(error.to_string()))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        // A spreadsheet may have a title above the header.
        let title = text.split_inclusive('\n').take_while(|line| !line.to_lowercase().contains("wildcard"));
        let text = &text[title.map(str::len).sum()..];
        let separator = text.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
        let mut reader = csv::ReaderBuilder::new().delimiter(separator).flexible(true).from_reader(text.as_bytes());
        let header = reader.headers().map_err(|error| refuse(error.to_string()))?.clone();
        let column = |name: &str| {
            let found = header.iter().position(|own| own.trim().to_lowercase().starts_with(name));
            found.ok_or_else(|| {
                refuse(format!("it has no column `{name}`, which the Open Cookie Database's CSV file has"))
            })
        };
        let columns = [column("cookie")?, column("category")?, column("domain")?, column("wildcard")?];
        let mut known = Vec::new();
        for row in reader.records() {
            let row = row.map_err(|error| refuse(error.to_string()))?;
            let [name, category, domain, wildcard] = columns.map(|column| row.get(column).unwrap_or_default().trim());
            // That column is prose. Only a short name needs it, to tell it from another site's cookie.
            let domain =
                domain.split(' ').find(|word| word.contains('.')).filter(|_| !name.starts_with('_') && name.len() < 8);
            known.push(Known {
                pattern: format!("{name}{}", if wildcard == "1" && !name.is_empty() { "*" } else { "" }),
                domain: domain.map(|domain| party_of_host(domain.trim_matches(['.', ','])).into()),
                purpose: category.to_lowercase().replace("marketing", "advertising"),
            });
        }
        Ok(Self(known))
    }

    pub fn of(&self, name: &str, host: &str) -> Option<&str> {
        let fits = |known: &&Known| {
            wildcard_matches(&known.pattern, name)
                && known.domain.as_ref().is_none_or(|domain| domain == party_of_host(host))
        };
        self.0.iter().chain(&*BUILT_IN).find(fits).filter(|_| !name.is_empty()).map(|known| &*known.purpose)
    }
}
