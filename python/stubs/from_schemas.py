"""Writes the files that come from the operators' schemas. See scripts/operators."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from generate import stubs

from shapejit._schemas import SCHEMAS

PAGE = Path("docs/operators.md")
STUBS = Path("python/shapejit/_operators.pyi")
EXAMPLES = Path("tests/precompile/kernels/examples.json")


def page(command: str) -> str:
    """The page's own sections, and then one for each operator."""
    sections = subprocess.check_output([command, "ops", "--all"], text=True)
    text = PAGE.read_text()
    starts = (text.find(f"\n## {name}\n") for name in SCHEMAS)
    return text[: min(start for start in starts if start >= 0) + 1] + sections


def record_examples(command: str) -> None:
    """Records the example of each operator that no other manifest has by itself."""
    covered = {
        entry.get("op")
        for path in EXAMPLES.parent.glob("*.json")
        if path != EXAMPLES
        for entry in json.loads(path.read_text())["kernels"]
    }
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, EXAMPLES.name)
        manifest.write_text('{"version": 1, "kernels": [\n]}\n')
        for name in sorted(SCHEMAS.keys() - covered):
            subprocess.run(
                [command, "run", name, *SCHEMAS[name]["example"]],
                env=os.environ | {"SHAPEJIT_RECORD": str(manifest)},
                stdout=subprocess.DEVNULL,
                check=True,
            )
        EXAMPLES.write_text(manifest.read_text())


if __name__ == "__main__":
    PAGE.write_text(page(sys.argv[1]))
    STUBS.write_text(stubs())
    record_examples(sys.argv[1])
