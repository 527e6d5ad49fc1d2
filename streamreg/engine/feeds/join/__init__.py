"""The feed of a run whose labels come from a source of their own."""
