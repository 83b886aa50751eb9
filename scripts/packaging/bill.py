"""Writes the bill of materials and the licence notices of the binary: bill.py PLATFORM FOLDER"""

import io
import json
import os
import re
import subprocess
import sys
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]
# A name and a version.
Key = tuple[str, str]

NOTICE = re.compile(r"(?i)(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|bin|toml)$)")
OPENING = """Tiller is under the MIT licence in LICENSE. It also holds Rust's standard library
(MIT OR Apache-2.0), SQLite (public domain), and what is named below, each above its own notice.
"""


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def graph(platform: str) -> dict[Key, set[Key]]:
    """What each crate in the binary depends on, Tiller's own first. `cargo metadata` would add the tests'."""
    wanted = ["--package", "tiller-cli", "--target", platform, "--edges", "normal,no-proc-macro"]
    wanted += ["--features", os.environ.get("TILLER_FEATURES", "")]
    needs: dict[Key, set[Key]] = {}
    path: list[Key] = []
    for depth, name, version in re.findall(
        r"(?m)^(\d+)(\S+) v(\S+)", cargo("tree", *wanted, "--prefix", "depth")
    ):
        path[int(depth) :] = [(name, version)]
        needs.setdefault((name, version), set())
        if len(path) > 1:
            needs[path[-2]].add((name, version))
    return needs


def purl(key: Key) -> str:
    return f"pkg:cargo/{key[0]}@{quote(key[1])}"


def licence(package: Json) -> Json:
    if not package["license"]:
        return {"license": {"name": "that of its notice in NOTICES.txt"}}
    # Older manifests part their alternatives with a slash.
    return {"expression": re.sub(" */ *", " OR ", package["license"])}


def component(package: Json, checksum: str | None) -> Json:
    key = (package["name"], package["version"])
    return {
        "type": "library",
        "bom-ref": purl(key),
        "name": key[0],
        "version": key[1],
        "licenses": [licence(package)],
    } | ({"purl": purl(key), "hashes": [{"alg": "SHA-256", "content": checksum}]} if checksum else {})


def bill(needs: dict[Key, set[Key]], packages: dict[Key, Json]) -> Json:
    locked = tomllib.loads(Path("Cargo.lock").read_text())["package"]
    checksums = {(entry["name"], entry["version"]): entry.get("checksum") for entry in locked}
    tiller, *rest = needs
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": component(packages[tiller], None) | {"type": "application"}},
        "components": [component(packages[key], checksums[key]) for key in sorted(rest)],
        "dependencies": [
            {"ref": purl(key), "dependsOn": sorted(map(purl, needs[key]))} for key in sorted(needs)
        ],
    }


def grammars(folder: Path) -> Iterator[tuple[str, str]]:
    """The notices of two-face's grammars, which it keeps in bincode: each a kind, a text and a path."""
    packed = io.BytesIO(zlib.decompress((folder / "generated/acknowledgements_full.bin").read_bytes()))

    def number(size: int) -> int:
        return int.from_bytes(packed.read(size), "little")

    for _ in range(number(8)):
        number(4)
        text, path = (packed.read(number(8)).decode() for _ in range(2))
        yield f"two-face's {path}", text


def notices(package: Json) -> Iterator[tuple[str, str]]:
    """Those of the crate, and of any library whose source it carries."""
    folder = Path(package["manifest_path"]).parent
    terms, source = package["license"] or "as below", package["repository"] or "crates.io"
    title = f"{package['name']} {package['version']} ({terms}), from {source}"
    files = sorted(path for path in folder.rglob("*") if NOTICE.match(path.name) and path.is_file())
    for file in files:
        yield title, file.read_text(errors="replace")
    if not files:
        authors = ", ".join(package["authors"]) or "its contributors"
        yield title, f"By {authors}. The crate carries no notice of its own."
    if package["name"] == "two-face":
        yield from grammars(folder)


def main(platform: str, folder: str) -> None:
    needs = graph(platform)
    listed = json.loads(
        cargo("metadata", "--format-version", "1", "--filter-platform", platform, "--all-features")
    )
    packages = {(package["name"], package["version"]): package for package in listed["packages"]}
    Path(folder, "tiller.cdx.json").write_text(json.dumps(bill(needs, packages), indent=2) + "\n")

    holders: dict[str, set[str]] = defaultdict(set)
    for package in (packages[key] for key in sorted(needs) if packages[key]["source"]):
        for title, text in notices(package):
            holders[text.strip("\n")].add(title)
    parts = ("\n".join(["=" * 80, *sorted(titles), "", text, ""]) for text, titles in holders.items())
    Path(folder, "NOTICES.txt").write_text("\n".join([OPENING, *parts]))


if __name__ == "__main__":
    main(*sys.argv[1:])
