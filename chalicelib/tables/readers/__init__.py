"""One reader a format. Each turns a file into text cells, and does no mapping, typing or checking."""
