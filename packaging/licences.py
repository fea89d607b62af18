"""Prints webvac's licence, and those of the data and the crates that its binary holds."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)


def cargo(*args: str) -> str:
    return subprocess.run(["cargo", *args, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    linked = {tuple(line.split()[:2]) for line in cargo("tree", "--edges", "normal,no-proc-macro", "--prefix", "none").splitlines()}
    crates = json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", "host-tuple"))["packages"]
    crates = [crate for crate in crates if crate["source"] and (crate["name"], f"v{crate['version']}") in linked]
    for path in ["LICENSE", "packaging/data-licences.txt", "src/analysis/knowledge/third_party_web.LICENSE"]:
        print(Path(path).read_text())
    print("# Libraries\n")
    holders = defaultdict(set)
    for crate in crates:
        name = f"{crate['name']} {crate['version']}"
        print(f"{name}: {crate['license']}; {crate['repository'] or ', '.join(crate['authors'])}")
        # Crates that bundle C code keep its licence beside it.
        for file in Path(crate["manifest_path"]).parent.rglob("*"):
            if LICENCE_FILE.match(file.name) and file.is_file():
                holders[file.read_text(errors="replace").strip()].add(name)
    for text, names in sorted(holders.items(), key=lambda pair: sorted(pair[1])):
        print(f"\n## {', '.join(sorted(names))}\n\n{text}")


main()
