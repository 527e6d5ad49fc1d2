"""What a run keeps, where it keeps it, and how it resumes."""
