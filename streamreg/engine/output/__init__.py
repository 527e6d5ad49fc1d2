"""What a run publishes and logs."""
