"""Joins what scripts/wheel has built for each Python into one wheel and an archive."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from notices import write_notices

PLATFORM = f"manylinux_2_28_{platform.machine()}"
# Within the package, so that the archive is a part of that.
VENDORED = "lib/vendored"


def run_module(*words: str | Path, **variables: str) -> None:
    command = [sys.executable, "-m", *words]
    subprocess.run(command, env=os.environ | variables, check=True)


def unpack(wheel: Path, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run_module("wheel", "unpack", "--dest", folder, wheel)
    (tree,) = folder.iterdir()
    return tree


def pack(tree: Path, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run_module("wheel", "pack", "--dest-dir", folder, tree)
    (wheel,) = folder.iterdir()
    return wheel


def binaries(tree: Path) -> Iterator[Path]:
    for path in tree.rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            yield path


def drop_absolute_search_paths(binary: Path) -> None:
    """Whoever could make such a folder would choose our libraries."""
    old = subprocess.check_output(["patchelf", "--print-rpath", binary], text=True)
    new = ":".join(p for p in old.strip().split(":") if p.startswith("$ORIGIN"))
    subprocess.check_call(["patchelf", "--remove-rpath", binary])
    if new:
        subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", new, binary])


def join(parts: list[Path], scratch: Path) -> Path:
    """One wheel with each part's module, and the tags of them all."""
    tree, *others = (unpack(part, scratch) for part in parts)
    for other in others:
        (module,) = other.glob("shapejit/_core.*.so")
        shutil.copy(module, tree / "shapejit")
    for binary in binaries(tree):
        drop_absolute_search_paths(binary)
    wheel = pack(tree, scratch)
    tag = ".".join(part.name.split("-")[2] for part in parts)
    run_module(
        "wheel", "tags", "--remove", "--python-tag", tag, "--abi-tag", tag, wheel
    )
    (wheel,) = wheel.parent.iterdir()
    return wheel


def vendor_libraries(wheel: Path, toolchain: Path, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    options = ["--plat", PLATFORM, "--only-plat", "--lib-sdir", f"/{VENDORED}"]
    run_module(
        *["auditwheel", "repair", *options, "--wheel-dir", str(folder), str(wheel)],
        AUDITWHEEL_LD_LIBRARY_PATH=str(toolchain.resolve() / "lib"),
    )
    (repaired,) = folder.iterdir()
    return repaired


def write_archive(tree: Path, dist: Path) -> None:
    name = f"{tree.name}-linux-{platform.machine()}"

    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(dist / f"{name}.tar.xz", "w:xz", preset=3) as archive:
        for folder in "bin", "include", "lib", "libexec", "licenses":
            archive.add(
                tree / "shapejit" / folder, f"{name}/{folder}", filter=anonymous
            )


def assemble(work: Path, dist: Path) -> None:
    dist.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        joined = join(sorted(work.glob("parts/*.whl")), scratch)
        tree = unpack(vendor_libraries(joined, work / "toolchain", scratch), scratch)
        package = tree / "shapejit"
        write_notices(work, package / VENDORED, package / "licenses")
        for old in dist.glob("shapejit-*"):
            old.unlink()
        shutil.copy(pack(tree, scratch), dist)
        write_archive(tree, dist)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("dist", type=Path)
    assemble(**vars(parser.parse_args()))
