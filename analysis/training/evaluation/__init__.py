"""Scores models against labels, and labellers against each other."""
