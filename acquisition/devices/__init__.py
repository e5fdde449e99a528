"""Drivers for devices that Micro-Manager lacks."""
