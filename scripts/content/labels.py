"""Says for each block of a page whether the set has it as content, and how much that should count in training."""

from bisect import bisect_left
from collections import Counter, defaultdict

from sets import Page, collapse, words

# This many words in a row are rarely the same by chance.
RUN = 4
PROSE_CHARS, MUCH_CHARS = 100, 1500
Label = tuple[float, float]


def label_by_content(page: Page, texts: list[str]) -> list[Label]:
    """Each word of the truth goes to one block: first to those that are unmistakable, and then to their neighbours."""
    truth, blocks = words(page.content), [words(text) for text in texts]
    lines = Counter(tuple(words(line)) for line in page.content.splitlines())
    places = defaultdict(list)
    for place, word in enumerate(truth):
        places[word].append(place)
    is_taken, shares = [False] * len(truth), [0.0] * len(blocks)
    anchors: dict[int, tuple[int, int]] = {}

    def take(index: int, expected: range | None) -> None:
        block, found = blocks[index], {}
        run = min(RUN, len(block))
        for start in range(len(block) - run + 1):
            piece = block[start : start + run]
            follows = [found[start - 1] + 1] if start - 1 in found else []
            for place in follows + places.get(piece[0], []):
                if truth[place : place + run] == piece and not is_taken[place] and (expected is None or place in expected):
                    found.update((start + step, place + step) for step in range(run))
                    break
        shares[index] = len(found) / len(block)
        if shares[index] >= 0.5:
            anchors[index] = (min(found.values()), max(found.values()))
            for place in found.values():
                is_taken[place] = True

    copies = Counter(texts)
    for index in sorted(range(len(blocks)), key=lambda index: -len(blocks[index])):
        if len(blocks[index]) > RUN + 1 and copies[texts[index]] == 1:
            take(index, None)
    sure = sorted(anchors) or [0]
    nearest = [min(sure[max(0, (at := bisect_left(sure, index)) - 1) : at + 1], key=lambda other: abs(other - index)) for index in range(len(blocks))]
    for index in sorted(range(len(blocks)), key=lambda index: abs(nearest[index] - index)):
        if blocks[index] and index not in anchors:
            neighbours = [anchors[other] for other in range(index - 3, index + 4) if other in anchors]
            if len(blocks[index]) >= RUN or len(blocks[index]) > 1 and tuple(blocks[index]) in lines:
                take(index, None)
            elif neighbours:
                take(index, range(min(neighbours)[0] - 15, max(neighbours)[1] + 15))
    # As in the metric, a block counts by its share of the page's content, and no page counts for much more than another.
    weights = [min(0.15, (len(block) + 3) / max(len(truth), 150)) for block in blocks]
    excess = max(1.0, sum(weights) / 2.5)
    return [(share if share >= 0.5 else 0.0, weight / excess) for share, weight in zip(shares, weights)]


def label_by_snippets(page: Page, texts: list[str]) -> list[Label]:
    """Only a few blocks are known. Long ones between those that are content mostly are too."""
    texts = [collapse(text) for text in texts]
    labels: list[Label] = [(0.0, 0.0)] * len(texts)
    holders = [[index for index, text in enumerate(texts) if collapse(snippet) in text] for snippet in page.wanted]
    sure = [found[0] for found in holders if len(found) == 1]
    for index in range(min(sure, default=0), max(sure, default=0)):
        if len(texts[index]) > 200:
            labels[index] = (1.0, 0.1 / max(5, max(sure) - min(sure)))
    for snippet in page.unwanted:
        for index in [index for index, text in enumerate(texts) if collapse(snippet) in text][:3]:
            labels[index] = (0.0, 0.2)
    for found in filter(None, holders):
        labels[min(found, key=lambda index: min((abs(index - other) for other in sure), default=index))] = (1.0, 0.2)
    return labels


def doubt_omissions(labels: list[Label], texts: list[str], styles: list[int]) -> list[Label]:
    """The truth of a long page often stops early or skips sections, which would teach the model to do the same.
    So where much prose is left out that has the style of the content, what is left out there does not count."""
    prose = [index for index, text in enumerate(texts) if len(text) > PROSE_CHARS]
    content = [index for index in prose if labels[index][0]]
    uses = Counter(styles[index] for index in content)
    omitted = [index for index in prose if not labels[index][0] and uses[styles[index]] >= 3 and index > content[0]]
    if sum(len(texts[index]) for index in omitted) < MUCH_CHARS:
        return labels
    return [(0.0, 0.0) if omitted[0] <= index <= omitted[-1] and not own[0] else own for index, own in enumerate(labels)]


def label(page: Page, texts: list[str], styles: list[int]) -> list[Label]:
    if page.kind == "trafilatura":
        return label_by_snippets(page, texts)
    return doubt_omissions(label_by_content(page, texts), texts, styles)
