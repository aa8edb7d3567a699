"""Messages, bags and files to frames."""
