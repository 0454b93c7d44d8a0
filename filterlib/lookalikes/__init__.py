"""Recognise display names and domains that imitate known ones.

Import `names` or `domains` itself, so that a site loads only what it uses.
"""
