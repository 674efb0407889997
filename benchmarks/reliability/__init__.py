"""The parts of the fault run and the soak, which docs/reliability.md describes."""
