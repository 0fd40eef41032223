"""Local mode: the deployed handlers on moto, with what AWS would add."""
