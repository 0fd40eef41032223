"""Almanac keeps reference data fresh and jobs on time."""
