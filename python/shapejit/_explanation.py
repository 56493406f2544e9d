"""How a model is divided between partitions of ours and the library that hosts them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

_KINDS_SHOWN = 5
_PARTITIONS_SHOWN = 12
_NAME = re.compile(r"'.*'")


@dataclass(frozen=True, repr=False)
class Explanation:
    """It prints as a short table."""

    partitions: list[Counter[str]]  # The kinds of node in each.
    # How many nodes are left to the host, by their kind and the reason.
    left: Counter[tuple[str, str]]

    @classmethod
    def parse(cls, text: str) -> "Explanation":
        """Reads what the provider option explain_file writes."""
        partitions = defaultdict[str, Counter[str]](Counter)
        left = Counter[tuple[str, str]]()
        # Reasons that differ only in a name are counted as the first of them.
        firsts: dict[tuple[str, str], str] = {}
        for line in text.split("\n")[:-1]:
            partition, kind, reason = line.split("\t")
            if partition == "-":
                left[
                    kind, firsts.setdefault((kind, _NAME.sub("", reason)), reason)
                ] += 1
            else:
                partitions[partition][kind] += 1
        return cls(list(partitions.values()), left)

    def __repr__(self) -> str:
        claimed = sum(kinds.total() for kinds in self.partitions)
        count = len(self.partitions)
        lines = [
            f"shapejit runs {claimed} of {claimed + self.left.total()} nodes, "
            f"in {count} partition{'' if count == 1 else 's'}."
        ]
        largest = sorted(self.partitions, key=Counter.total, reverse=True)
        if largest:
            lines += ["", "Nodes  Partition"]
        for kinds in largest[:_PARTITIONS_SHOWN]:
            common = [f"{n} {kind}" for kind, n in kinds.most_common(_KINDS_SHOWN)]
            more = ", ..." if len(kinds) > _KINDS_SHOWN else ""
            lines.append(f"{kinds.total():5}  {', '.join(common)}{more}")
        if rest := largest[_PARTITIONS_SHOWN:]:
            lines.append(
                f"{sum(map(Counter.total, rest)):5}  in {len(rest)} smaller ones"
            )
        if self.left:
            width = max(len("Left"), *(len(kind) for kind, _ in self.left))
            lines += ["", f"Nodes  {'Left':{width}}  Reason"]
            lines += [
                f"{n:5}  {kind:{width}}  {reason}"
                for (kind, reason), n in self.left.most_common()
            ]
        return "\n".join(lines)
