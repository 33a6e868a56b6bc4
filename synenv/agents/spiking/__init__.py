"""Recurrent networks of spiking neurons, and their learning rules."""
