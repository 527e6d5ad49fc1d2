"""The ways in which records reach the trainer."""
