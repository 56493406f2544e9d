"""Installs packages of conda-forge in a folder, with no conda installed."""

import argparse
import asyncio
import os

import rattler

CHANNELS = ["conda-forge"]


async def newest(spec: str) -> rattler.RepoDataRecord:
    """Headers are the same everywhere, and not every platform has every package."""
    (builds,) = await rattler.Gateway().query(
        CHANNELS, ["linux-64"], [spec], recursive=False
    )
    return max(builds)


async def install(folder: str, specs: list[str], for_headers: bool) -> None:
    if for_headers:
        records = [await newest(spec) for spec in specs]
    else:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(CHANNELS, specs, virtual_packages=system)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--for-headers", action="store_true", help="no dependencies")
    parser.add_argument("folder")
    parser.add_argument("specs", nargs="+")
    asyncio.run(install(**vars(parser.parse_args())))
    os._exit(0)  # rattler's threads can abort an interpreter that is shutting down.
