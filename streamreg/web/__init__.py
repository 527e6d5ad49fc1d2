"""The HTTP endpoints and the dashboard of a run."""
