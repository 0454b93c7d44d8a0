"""The jobs of the console, each written once. Pages, the API and commands only translate them.

A job is a function of a `Caller` and an `Input`. It returns a struct whose text is harmless to
show, or raises `JobError` or `StateError`. Its docstring is its description in the API."""
