"""The `objrec` command."""
