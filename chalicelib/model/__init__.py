"""Specs, cron, filters and templates. Pure: no files, no network, no AWS."""
