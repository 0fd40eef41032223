"""Readers, mapping, validation and diffs. Files in, files out, no AWS."""
