"""Scores webvac's `markdown`, author and date on both sets, beside rs-trafilatura's, whose command is the argument."""

import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sets import Page, asking, read_pages, score, words

FLOORS = {"WCXB": 0.87, "trafilatura": 0.93}
Results = list[tuple[Page, dict[str, Any]]]


def ask_peer(page: Page) -> dict[str, Any]:
    ended = subprocess.run([sys.argv[1], "--url", page.url], input=page.html().encode(), capture_output=True, check=False)
    facts = json.loads(ended.stdout or "{}")
    return {**facts, "text": facts.get("main_content", "")}


def report(name: str, sides: dict[str, Results]) -> list[float]:
    scores = [score([(page, facts["text"]) for page, facts in results]) for results in sides.values()]
    print(f"content: {name}, {len(sides['webvac'])} pages: F1", ", ".join(f"{side} {f1:.3f}" for side, f1 in zip(sides, scores)))
    return scores


def share_right(results: Results) -> str:
    authors = [set(words(page.author)) - {"and", "und"} == set(words(facts.get("author") or "")) - {"and", "und"} for page, facts in results if page.author]
    dates = [page.date[:10] == (facts.get("date") or "")[:10] for page, facts in results if page.date]
    return f"{sum(authors) / len(authors):.1%} of {len(authors)} authors and {sum(dates) / len(dates):.1%} of {len(dates)} dates"


def main() -> None:
    pages = read_pages()
    with asking("records", ({"html": page.html(), "url": page.url} for page in pages)) as answers:
        sides = {"webvac": list(zip(pages, map(json.loads, answers), strict=True))}
    with ThreadPoolExecutor(2) as pool:
        sides["rs-trafilatura"] = list(zip(pages, pool.map(ask_peer, pages)))

    def among(kinds: set[str], fifths: range) -> dict[str, Results]:
        return {side: [pair for pair in results if pair[0].kind in kinds and pair[0].fifth in fifths] for side, results in sides.items()}

    types = {page.kind for page in pages} - {"trafilatura"}
    is_met = []
    for name, kinds in {"WCXB": types, "trafilatura": {"trafilatura"}}.items():
        own, peer = report(name, among(kinds, range(5)))
        own_unseen, peer_unseen = report(f"{name}, set aside", among(kinds, range(1)))
        is_met.append(own >= FLOORS[name] and own > peer and own_unseen > peer_unseen)
        for side, results in among(kinds, range(5)).items():
            print(f"content: {name}: {side} has {share_right(results)}")
    for kind in sorted(types):
        report(f"WCXB's {kind} pages, set aside", among({kind}, range(1)))
    print("content: statuses:", dict(Counter(facts["status"] for _, facts in sides["webvac"])))
    walls = [page.url for page, facts in sides["webvac"] if facts["status"] != "success"]
    # People marked the content of each, though one is a bot challenge.
    assert all(is_met) and len(walls) <= 1, (is_met, walls)


main()
