"""Sixteen numbers at a time in Numba: the value type, its maths, and a safe compile cache."""
