"""Chips, protocols and rigs, as validated TOML."""
