"""Serial devices emulated byte for byte, so that the real drivers run against them."""
