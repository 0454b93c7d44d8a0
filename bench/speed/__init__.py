"""Measure CPU, latency and memory beside other filters, against the targets."""
