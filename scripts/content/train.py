"""Trains the two passes of the model of main content on four fifths of the sets, and writes it into the source."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from labels import label
from sets import Page, asking, read_pages

MODEL = Path("src/record/main_content/model.json")
# The numbers at the end of a row that only the second pass has.
SECOND_PASS_COLUMNS = 28
TREES = 140
SETTINGS = {
    "objective": "cross_entropy", "num_leaves": 48, "max_depth": 7, "learning_rate": 0.12, "feature_fraction": 0.3, "max_bin": 63,
    "extra_trees": True, "min_sum_hessian_in_leaf": 0.25, "lambda_l2": 2, "seed": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1,
}
Tree = list[list[float]]


class Blocks(NamedTuple):
    texts: list[str]
    styles: list[int]
    rows: np.ndarray


def describe(pages: list[Page], model_for: Callable[[Page], Path]) -> list[Blocks]:
    described = []
    with asking("blocks", ({"html": page.html(), "url": page.url, "model": str(model_for(page))} for page in pages)) as answers:
        while line := answers.readline():
            head = json.loads(line)
            shape = (len(head["texts"]), head["width"])
            rows = np.frombuffer(answers.read(4 * shape[0] * shape[1]), "<f4").reshape(shape)
            described.append(Blocks(head["texts"], head["styles"], rows))
    return described


def flatten(root: dict[str, Any]) -> Tree:
    """In the layout that `forest.rs` reads."""
    queue, nodes = [root], []
    for node in queue:
        if "leaf_value" in node:
            nodes.append([0, round(node["leaf_value"], 3), 0])
        else:
            nodes.append([node["split_feature"], float(f"{node['threshold']:.4g}"), len(queue)])
            queue += [node["left_child"], node["right_child"]]
    return nodes


def fit(rows: np.ndarray, labels: np.ndarray) -> list[Tree]:
    known = labels[:, 1] > 0
    booster = lightgbm.train(SETTINGS, lightgbm.Dataset(rows[known], labels[known, 0], weight=labels[known, 1]), TREES)
    return [flatten(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]


def write(path: Path, first: list[Tree], second: list[Tree]) -> Path:
    path.write_text(json.dumps({"first": first, "second": second}, separators=(",", ":")).replace("]],", "]],\n") + "\n")
    return path


def main(scratch: Path) -> None:
    pages = [page for page in read_pages() if page.fifth > 0]
    empty = write(scratch / "empty", [], [])
    described = describe(pages, lambda _: empty)
    labels = np.array([pair for page, blocks in zip(pages, described) for pair in label(page, blocks.texts, blocks.styles)])
    fifths = np.array([page.fifth for page, blocks in zip(pages, described) for _ in blocks.texts])
    rows = np.concatenate([rows[:, :-SECOND_PASS_COLUMNS] for texts, _, rows in described if texts])
    first = fit(rows, labels)
    # The second pass must learn from guesses as unsure as those for a new page, so each page's come from other pages.
    others = {fifth: write(scratch / f"{fifth}", fit(rows[fifths != fifth], labels[fifths != fifth]), []) for fifth in range(1, 5)}
    rows = np.concatenate([rows for texts, _, rows in describe(pages, lambda page: others[page.fifth]) if texts])
    write(MODEL, first, fit(rows, labels))
    print(f"trained on {len(rows)} blocks of {len(pages)} pages")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
