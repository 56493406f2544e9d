"""Holds every operator against PyTorch, NumPy and references in f64.

Each family of operators has a module, in which an operator has a way to draw
calls, and an oracle with its signature. An oracle leaves as much as it can to
PyTorch, refusals too, and spells out the rest, which docs/differences.md lists.
An operator that is in no module gets both from its schema.
"""
