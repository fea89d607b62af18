//! Reads a list of URLs, as people and spreadsheets save them.

use rayon::prelude::*;
use url::{Host, Url};

use crate::text::shortened;
use crate::urls::{UrlKey, is_web};

const MAX_URL_BYTES: usize = 32 << 10;
const MAX_LINES_REPORTED: u64 = 50;
const MAX_LINES_IN_ROW: usize = 100;
const URL_COLUMNS: [&str; 11] =
    ["url", "urls", "page url", "page_url", "domain", "origin", "website", "site", "link", "address", "host"];

pub struct Listed {
    pub key: UrlKey,
    pub url: String,
    pub rank: Option<u64>,
}

impl Listed {
    pub fn new(url: Url, rank: Option<u64>) -> Self {
        Self { key: UrlKey::of(&url), url: url.into(), rank }
    }
}

/// Gives the number of lines that hold no URL.
pub fn add_lines(text: &str, urls: &mut Vec<Listed>) -> u64 {
    let mut bad_lines = 0;
    let is_content = |(_, line): &(usize, &str)| !is_comment(line) && line.contains(char::is_alphanumeric);
    let top: Vec<_> = lines(text).filter(is_content).take(3).collect();
    let is_heading = |line: &str| parse_line(line, None).is_err() && !line.contains("://");
    let heading = &top[..top.iter().take(2).take_while(|(_, line)| is_heading(line)).count()];
    let header = heading.iter().find_map(|(number, line)| Some((*number, Column::named_in(line)?))).or_else(|| {
        let (number, line) = heading.last()?;
        Some((*number, Column::unnamed_in(line, top.get(heading.len())?.1)?))
    });
    let (last_of_heading, column) = header.unzip();
    let mut lines: Vec<_> = lines(text).skip_while(|(number, _)| Some(*number) <= last_of_heading).collect();
    column.iter().for_each(|column| column.join_broken_rows(text, &mut lines));
    lines.retain(is_content);
    let parse = |(_, line): &(usize, &str)| parse_line(line, column).map(|url| Listed::new(url, rank_in(line, column)));
    for ((number, line), parsed) in lines.iter().zip(lines.par_iter().map(parse).collect::<Vec<_>>()) {
        match parsed {
            Ok(url) => urls.push(url),
            Err(problem) if bad_lines < MAX_LINES_REPORTED => {
                tracing::warn!("line {number} is skipped, as {problem}: {}", shortened(&without_login(line), 80));
                bad_lines += 1;
            }
            Err(_) => bad_lines += 1,
        }
    }
    bad_lines
}

/// The lines that are not blank, trimmed, each with its number. Any line ending will do.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..)
        .zip(all.map(|line| line.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}')))
        .filter(|(_, line)| !line.is_empty())
}

/// Where a header line says that the URLs are.
#[derive(Clone, Copy)]
struct Column {
    index: Option<usize>,
    separator: Option<char>,
    /// How many fields a row has.
    width: usize,
    rank: Option<usize>,
}

impl Column {
    fn named_in(header: &str) -> Option<Self> {
        let separator = separator_in(header).or(header.contains(' ').then_some(' '));
        let names = fields(header, separator);
        let index =
            Some(URL_COLUMNS.iter().find_map(|name| names.iter().position(|field| field.eq_ignore_ascii_case(name)))?);
        // In a title such as "URL list", the space parts no columns.
        Some(if separator == Some(' ') && !names[0].eq_ignore_ascii_case("rank") {
            Self { index: None, separator: None, width: 1, rank: None }
        } else {
            let rank = names.iter().position(|name| name.to_lowercase().ends_with("rank"));
            Self { index, separator, width: names.len(), rank }
        })
    }

    /// A header that names no column we know still says how its rows are split.
    fn unnamed_in(header: &str, first_row: &str) -> Option<Self> {
        let separator = Some(separator_in(header)?);
        let (width, is_prose) = (fields(header, separator).len(), header.contains(", ") && !first_row.contains(", "));
        (!is_prose && fields(first_row, separator).len() == width).then_some(Self {
            index: None,
            separator,
            width,
            rank: None,
        })
    }

    /// A quoted cell can hold line breaks. `lines` are slices of `text`.
    fn join_broken_rows<'a>(self, text: &'a str, lines: &mut Vec<(usize, &'a str)>) {
        let offset = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
        let (mut read, mut kept) = (0, 0);
        while let Some(&(number, first)) = lines.get(read).filter(|_| self.width > 1) {
            let ends = lines[read..].iter().take(MAX_LINES_IN_ROW);
            let mut rows = ends.map(|(_, last)| &text[offset(first)..offset(last) + last.len()]).enumerate();
            let whole = first.contains('"').then(|| rows.find(|(_, row)| !split(row, self.separator).1)).flatten();
            // A stray quote must not swallow the rows after it.
            let is_joined = |&(more, row): &(usize, &str)| more > 0 && fields(row, self.separator).len() == self.width;
            let (more, row) = whole.filter(is_joined).unwrap_or((0, first));
            lines[kept] = (number, row);
            (read, kept) = (read + more + 1, kept + 1);
        }
        lines.drain(kept..read);
    }
}

/// A spreadsheet's `#N/A` in the first column starts none.
fn is_comment(line: &str) -> bool {
    line.starts_with('#')
        && !["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"].iter().any(|error| line.starts_with(error))
}

fn separator_in(line: &str) -> Option<char> {
    line.chars().find(|character| matches!(character, ',' | ';' | '\t' | '|'))
}

/// Also says whether the last field's quote is still open. The quote in `12" wide` opens none.
fn split(line: &str, separator: Option<char>) -> (Vec<&str>, bool) {
    let (mut is_quoted, mut may_open) = (false, true);
    let splits = |character| {
        let toggles = character == '"' && (is_quoted || may_open);
        is_quoted ^= toggles;
        let splits = Some(character) == separator && !is_quoted;
        may_open = toggles || splits || may_open && character == ' ';
        splits
    };
    let fields = line.split(splits).map(|field| field.trim().trim_matches(['"', '\''])).collect();
    (fields, is_quoted)
}

fn fields(line: &str, separator: Option<char>) -> Vec<&str> {
    split(line, separator).0
}

fn parse_line(line: &str, column: Option<Column>) -> Result<Url, String> {
    let is_outside_quotes = |before: &&str| !split(before, column.and_then(|column| column.separator)).1;
    let before_comment = line.split_once(" #").or(line.split_once("\t#")).map(|(before, _)| before.trim());
    let line = before_comment.filter(is_outside_quotes).unwrap_or(line);
    let separator = separator_in(line).or(line
        .split(' ')
        .next()
        .filter(|rank| rank.trim_end_matches('.').parse::<u64>().is_ok())
        .map(|_| ' '));
    let guessed = fields(line, separator);
    let candidates = match column {
        Some(Column { index: None, separator: separator @ Some(_), .. }) => fields(line, separator),
        Some(Column { index: Some(index), separator: separator @ Some(_), .. }) => {
            vec![fields(line, separator).get(index).copied().unwrap_or_default()]
        }
        // With no header to say otherwise, a comma in a URL's path or query is part of the URL.
        _ if !line.starts_with('#')
            && guessed[0].replacen("://", "", 1).contains('/')
            && !line.contains(['\t', '"'])
            && ![", ", "; ", "| "].iter().any(|gap| line.contains(gap)) =>
        {
            vec![line.trim_end_matches([',', ';'])]
        }
        _ => guessed,
    };
    let mut parsed = candidates.into_iter().map(parse_url);
    let first = parsed.next().unwrap_or(Err("it is empty".into()));
    first.or_else(|problem| parsed.find(Result::is_ok).unwrap_or(Err(problem)))
}

/// In a column whose name ends in "rank", or else a number that starts the line.
fn rank_in(line: &str, column: Option<Column>) -> Option<u64> {
    let field = match column {
        Some(Column { rank: Some(index), separator, .. }) => *fields(line, separator).get(index)?,
        _ => line.split([',', ';', '\t', '|', ' ']).next()?.trim_matches('"'),
    };
    field.trim_end_matches('.').parse().ok()
}

pub fn without_login(text: &str) -> String {
    text.rsplit_once('@').map_or(text.into(), |(_, rest)| format!("…@{rest}"))
}

pub fn parse_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '.']));
    if text.len() > MAX_URL_BYTES {
        return Err("it is over the limit of 32 KB".into());
    }
    if text.starts_with(['/', '.', '~']) && !text.starts_with("//") || text.starts_with("file:") {
        return Err("there is no such file or folder, or it is in a list".into());
    }
    let mut url = Url::parse(&if has_scheme { text.into() } else { format!("https://{text}") })
        .map_err(|error| format!("it has a fault ({error})"))?;
    if !is_web(&url) {
        return Err(format!("webvac crawls http and https, not {}", url.scheme()));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(
            "it holds a login or is an e-mail address; send credentials with -H 'Authorization: Basic …'".into()
        );
    }
    let is_local = match url.host() {
        _ if has_scheme => return Ok(url),
        Some(Host::Domain(name)) if name.rsplit('.').next() == Some("localhost") => true,
        Some(Host::Domain(name)) if name.ends_with(".html") || name.ends_with(".htm") => {
            return Err("there is no such file".into());
        }
        Some(Host::Domain(name))
            if (name.trim_end_matches('.').contains('.') || url.port().is_some())
                && !name.contains([',', ';', '"']) =>
        {
            false
        }
        // A bare number would pass for an address.
        Some(Host::Ipv4(address)) if text.starts_with(&address.to_string()) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => return Err("it has no domain".into()),
    };
    if is_local && !text.contains(":443") {
        let _ = url.set_scheme("http");
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Vec<String>, u64) {
        let mut urls = Vec::new();
        let bad_lines = add_lines(text, &mut urls);
        (urls.into_iter().map(|each| each.url).collect(), bad_lines)
    }

    #[test]
    fn lists_read_the_same_however_they_are_saved() {
        let expected = (vec!["https://a.com/".to_owned(), "https://xn--bcher-kva.de/x,y".into()], 0);
        for text in [
            "a.com\nbücher.de/x,y",
            "# sites\r\n\r\n  A.COM  # first\r\nHTTPS://bücher.de/x,y\r\n",
            "a.com\rbücher.de/x,y\r",
            "#N/A,a.com\n2,\"bücher.de/x,y\"\n,,\n",
            "My list\nRank;Name;URL\n1;b.org;a.com\n2;\"c;d\";bücher.de/x,y",
            "url\ttitle\nhttps://a.com/\tA\nhttps://bücher.de/x,y\tB",
            "origin,rank\nhttps://a.com,1000\n\"https://bücher.de/x,y\",1000",
            "URL\na.com\nbücher.de/x,y",
            "Top pages,Clicks,CTR\nhttps://a.com/,120,3.5%\n\"https://bücher.de/x,y\",1,2%",
            "Owner;Page URL\nb.org;https://a.com/\nc;https://bücher.de/x,y",
            "notes,url\n\"one\n\",a.com\n\"two #2\n# three\",\"bücher.de/x,y\"",
            "size,name,url\n12\" wide,\"A, B\",a.com\n3\" tall,\"C\",\"bücher.de/x,y\"",
            "Page,Image URL\nhttps://a.com/,https://b.org/x.png\n\"bücher.de/x,y\",",
            "https://a.com/ | A\nbücher.de/x,y",
            "name,notes,url\nA,\"one\r\n\r\ntwo, three\",a.com\nB,,\"bücher.de/x,y\"",
        ] {
            assert_eq!(read(text), expected, "{text:?}");
        }
    }

    #[test]
    fn bad_lines_are_counted_and_the_rest_go_on() {
        assert_eq!(
            read("a.com\nftp://b.com\n42\nnot a url\nme@c.com\nhttp://\nlocalhost:81"),
            (vec!["https://a.com/".into(), "http://localhost:81/".into()], 5)
        );
    }
}
