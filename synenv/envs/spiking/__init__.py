"""The spiking tasks of Wang and Cai. Their dynamics are compiled, so they import Numba."""
