"""Prints the licences of the crates that are linked into the binary, each distinct text once."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

# Some crates hold a C library, whose own licence is in a folder below theirs.
NOTICE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)([-_.].*)?", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".c", ".h", ".go", ".py"}

Package = dict[str, Any]


def linked_crates(manifest: str) -> list[Package]:
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]
    metadata = json.loads(subprocess.check_output([*command, "--manifest-path", manifest]))
    packages = {package["id"]: package for package in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    waiting = [key for key, package in packages.items() if package["name"] == "oribi"]
    reached = set(waiting)
    while waiting:
        for edge in edges[waiting.pop()]:
            if edge["pkg"] not in reached and any(use["kind"] is None for use in edge["dep_kinds"]):
                reached.add(edge["pkg"])
                waiting.append(edge["pkg"])
    return sorted((packages[key] for key in reached if packages[key]["source"]), key=title)


def title(crate: Package) -> str:
    return f"{crate['name']} {crate['version']}"


def notices(crate: Package) -> set[str]:
    paths = Path(crate["manifest_path"]).parent.rglob("*")
    named = (path for path in paths if NOTICE.fullmatch(path.name) and path.suffix not in SOURCE_SUFFIXES)
    return {path.read_text(encoding="utf-8", errors="replace").strip() for path in named if path.is_file()}


def main() -> None:
    crates = linked_crates(sys.argv[1])
    holders = defaultdict(list)
    print("Oribi is built from these crates. The licences and notices that they come with follow the list.\n")
    for crate in crates:
        print(f"{title(crate)}: {crate['license'] or 'see below'}", crate["repository"] or "")
        for text in sorted(notices(crate)):
            holders[text].append(title(crate))
    for text, titles in holders.items():
        print(f"\n{'=' * 80}\n{', '.join(titles)}\n\n{text}")


if __name__ == "__main__":
    main()
