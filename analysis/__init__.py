"""Turns run folders into measurements, statistics and reports."""
