"""Profiles, dictionaries and structures."""
