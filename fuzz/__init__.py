"""Fuzz the readers of untrusted bytes. Each target module has SEEDS, WORDS and `target`."""

TARGETS = ("message", "smtp", "milter", "spamd")
