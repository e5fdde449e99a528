"""Pressure sources, and the supervision of the gasket that they feed."""
