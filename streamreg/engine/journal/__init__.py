"""What a run remembers for its dashboard. It is part of each checkpoint."""

from streamreg.engine.journal.journal import Event, Example, Journal, Learned, carry_over

__all__ = ["Event", "Example", "Journal", "Learned", "carry_over"]
