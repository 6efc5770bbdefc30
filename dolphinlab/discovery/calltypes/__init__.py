"""Describing whole calls, and grouping them into types."""
