"""Processes that start a small model, each as if on a machine of its own."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import shapejit

COMMAND = Path(shapejit.__file__).parent / "bin/shapejit"

# Each script is checked, and then prints its counters.
_PRELUDE = "import array, json, os, shapejit as sj\n"
_POSTLUDE = "\nprint(json.dumps(sj.stats()))"
ONE_KERNEL = "assert memoryview(sj.fmod(array.array('i', [7]), 4))[0] == 3"
THREE_CALLS = """
for code in "hiq":
    assert memoryview(sj.fmod(array.array(code, [7]), 4))[0] == 3
"""
MODEL = """
import numpy as np
table = np.float32([[1, 2], [3, 5], [8, 13]])
model = sj.jit("i64[n]")(lambda ids: sj.sum(sj.gather(table, ids) ** 2, 1) + 1)
assert model(np.int64([2, 0, 1, 1])).tolist() == [234, 6, 35, 35]
"""


@dataclass
class Outcome:
    compiles: int
    disk_hits: int
    remote_hits: int
    log: str

    @property
    def warnings(self):
        return [line for line in self.log.splitlines() if "remote cache (" in line]


class Fleet:
    def __init__(self, folder, url, **variables):
        self.folder = folder
        self.key = folder / "key"
        self.public_key = keygen(self.key)
        self._variables = variables | {
            "PYTHONPATH": os.environ["PYTHONPATH"],
            "SHAPEJIT_REMOTE_CACHE": url,
            "SHAPEJIT_REMOTE_TRUSTED_KEYS": self.public_key,
        }

    def environment(self, signs=False, **variables):
        own = {"SHAPEJIT_CACHE_DIR": tempfile.mkdtemp(dir=self.folder)}
        if signs:
            own["SHAPEJIT_REMOTE_SIGNING_KEY"] = self.key
        return self._variables | own | variables

    def start(self, script=ONE_KERNEL, **settings):
        return subprocess.Popen(
            [sys.executable, "-W", "always", "-c", _PRELUDE + script + _POSTLUDE],
            env=self.environment(**settings),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, script=ONE_KERNEL, **settings):
        return finish(self.start(script, **settings))

    def command(self, *words, **settings):
        environment = self.environment(**settings)
        return subprocess.run(
            [COMMAND, *words],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )


def keygen(file):
    return subprocess.check_output(
        [COMMAND, "cache", "keygen", file], text=True
    ).strip()


def finish(process):
    printed, log = process.communicate(timeout=120)
    assert process.returncode == 0, log
    stats = json.loads(printed)
    return Outcome(stats["compiles"], stats["disk_hits"], stats["remote_hits"], log)
