"""Finds where the chip lies on the stage."""
