"""The parts of the command that races whole models."""
