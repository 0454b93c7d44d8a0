"""The console: its pages and its JSON API."""
