"""The page that `streamreg report` writes: its findings, tables and pictures."""
