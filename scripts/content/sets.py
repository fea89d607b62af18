"""The two public sets of pages with their main content marked, and each set's own metric."""

import gzip
import json
import os
import re
import subprocess
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import IO, Any
from urllib.parse import urlsplit

PARTS = Path(os.environ["WEBVAC"]).parent / "examples/parts"


@dataclass
class Page:
    url: str
    file: Path
    # WCXB's type of page, or "trafilatura" for that set.
    kind: str
    # WCXB gives all of the content. Both give snippets that are in it, and some that are not.
    content: str
    wanted: list[str]
    unwanted: list[str]
    author: str
    date: str

    @property
    def fifth(self) -> int:
        """A site's pages are all in one fifth. Nothing is trained or tuned on fifth 0."""
        return zlib.crc32((urlsplit(self.url).hostname or "").removeprefix("www.").encode()) % 5

    def html(self) -> str:
        data = self.file.read_bytes()
        data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
        try:
            return data.decode()
        except UnicodeDecodeError:
            is_utf8 = data.decode(errors="replace").count("\ufffd") < 5
            return data.decode("utf-8" if is_utf8 else "cp1252", "replace")


def web_url(url: str) -> str:
    return url if re.match(r"https?://\w", url) else f"https://{zlib.crc32(url.encode())}.test/"


def read_pages() -> list[Page]:
    pages = []
    wcxb, tests = Path(os.environ["WCXB"]) / "dev", Path(os.environ["TRAFILATURA"]) / "tests"
    for file in sorted(wcxb.glob("ground-truth/*.json")):
        facts = json.loads(file.read_text())
        truth, kind = facts["ground_truth"], facts["_internal"]["page_type"]
        kind = (kind if isinstance(kind, str) else kind["primary"]).replace("category", "collection")
        stated = [truth.get(key) or "" for key in ("author", "publish_date")]
        pages.append(Page(web_url(facts.get("url") or file.stem), wcxb / f"html/{file.stem}.html.gz", kind, truth.get("main_content") or "", [], [], *stated))
    for url, truth in json.loads((tests / "evaldata.json").read_text()).items():
        file = next(path for folder in ("cache", "eval") if (path := tests / folder / truth["file"]).exists())
        author = truth.get("author") or ""
        author = author if isinstance(author, str) else ", ".join(author)
        pages.append(Page(web_url(url), file, "trafilatura", "", truth["with"], truth["without"], author, truth.get("date") or ""))
    return pages


@contextmanager
def asking(part: str, questions: Iterator[dict[str, Any]]) -> Iterator[IO[bytes]]:
    """Gives the stream of a part's answers."""
    with subprocess.Popen([PARTS, part], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask() -> None:
            with process.stdin as pipe:
                pipe.writelines(json.dumps(question).encode() + b"\n" for question in questions)

        Thread(target=ask, daemon=True).start()
        yield process.stdout
    assert process.returncode == 0


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def collapse(text: str) -> str:
    return " ".join(text.split())


def word_f1(page: Page, text: str) -> float:
    found, wanted = Counter(words(text)), Counter(words(page.content))
    return 2 * (found & wanted).total() / (found.total() + wanted.total()) if found or wanted else 1.0


def score(results: list[tuple[Page, str]]) -> float:
    """WCXB takes the mean of each page's F1 over words, and trafilatura one F1 over all snippets."""
    if results[0][0].kind != "trafilatura":
        return sum(word_f1(page, text) for page, text in results) / len(results)
    right = wrong = wanted = 0
    for page, text in results:
        text = collapse(text)
        right += sum(collapse(snippet) in text for snippet in page.wanted)
        wrong += sum(collapse(snippet) in text for snippet in page.unwanted)
        wanted += len(page.wanted)
    return 2 * right / (right + wrong + wanted)
