"""The time that each step of a plan takes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ProfileStep:
    """One step, with the means over the runs."""

    description: str
    seconds: float
    bytes: float  # The least that it must read and write.
    operations: float


@dataclass(frozen=True, repr=False)
class Profile:
    """Prints as a table, in which steps that are alike share a line."""

    steps: list[ProfileStep]  # Numbered as `describe` numbers them.
    runs: int
    # What the device does at best, or 0 if that could not be measured.
    bytes_per_second: float
    operations_per_second: float
    table: str

    @property
    def seconds(self) -> float:
        """The mean time of a run's steps."""
        return sum(step.seconds for step in self.steps)

    def __repr__(self) -> str:
        return self.table.rstrip()
