"""Checks that a bill of materials is valid, and that the notices cover all of it: audit.py FOLDER"""

import json
import sys
from pathlib import Path

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator


def main(folder: Path) -> None:
    bill, notices = ((folder / name).read_text() for name in ("tiller.cdx.json", "NOTICES.txt"))
    if fault := JsonStrictValidator(SchemaVersion.V1_6).validate_str(bill):
        sys.exit(f"error: the bill of materials is not CycloneDX 1.6: {fault}")
    foreign = [
        f"{part['name']} {part['version']}" for part in json.loads(bill)["components"] if "purl" in part
    ]
    missing = [crate for crate in foreign if f"\n{crate} (" not in notices]
    if missing or not foreign:
        sys.exit(f"error: of {len(foreign)} crates in the bill, these have no notice: {missing}")
    print(f"ok: the bill of materials is valid, and its {len(foreign)} crates have notices")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
