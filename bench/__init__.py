"""Measure accuracy, speed and memory. The Makefile has a target for each module that runs."""
