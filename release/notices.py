"""Collects the licences of others' code that a release holds."""

import importlib.metadata
import json
import shutil
from pathlib import Path
from typing import Any

# Packages of conda-forge that are compiled or linked in. libstdc++ asks for no notice.
BUILT_IN = {
    "clangdev",
    "cli11",
    "libabseil-static",
    "libboost-headers",
    "llvmdev",
    "nlohmann_json",
    "onnxruntime-cpp",
    "zlib",
    "zstd-static",
}
HIP_HEADERS = Path("/usr/share/doc/libamdhip64-dev/copyright")


def _packages(work: Path) -> dict[str, Any]:
    files = [*work.glob("toolchain/conda-meta/*.json")]
    files += work.glob("cmake/onnxruntime/conda-meta/*.json")
    records = (json.loads(file.read_text()) for file in files)
    return {record["name"]: record for record in records}


def _owner(library: Path, packages: dict[str, Any]) -> str:
    """auditwheel has put a hash in the library's name."""
    stem, _, ending = library.name.partition(".so")
    original = f"lib/{stem.rpartition('-')[0]}.so{ending}"
    (owner,) = (name for name, each in packages.items() if original in each["files"])
    return owner


def write_notices(work: Path, vendored: Path, to: Path) -> None:
    """A folder for each package. It fails if a licence cannot be found."""
    packages = _packages(work)
    for name in BUILT_IN | {_owner(each, packages) for each in vendored.iterdir()}:
        extracted = Path(packages[name]["extracted_package_dir"])
        folder = to / f"{name}-{packages[name]['version']}"
        shutil.copytree(extracted / "info/licenses", folder)
        if "GPL" in packages[name]["license"]:  # The recipe leads to the source.
            shutil.copytree(extracted / "info/recipe", folder / "recipe")

    (to / "hip").mkdir()
    shutil.copy(HIP_HEADERS, to / "hip")
    for file in importlib.metadata.files("nanobind") or []:
        # The table that it uses has its licence only at the top of its source.
        if file.name in {"LICENSE", "robin_hash.h"}:
            folder = to / "nanobind" / file.parent.name
            folder.mkdir(parents=True)
            shutil.copy(str(file.locate()), folder)
