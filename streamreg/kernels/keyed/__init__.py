"""A learner for each key."""
