"""A+, the default rule."""
