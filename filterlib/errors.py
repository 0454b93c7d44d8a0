"""The errors that the library raises."""


class InputError(Exception):
    """Input that cannot be used. The text names the cause."""


class ModelError(InputError):
    """A model file is missing, damaged or from another release."""


class CorpusError(InputError):
    """Stored mail is missing, badly labelled or too little to train on."""


class LimitError(InputError):
    """A message is past a reading limit. The text is fixed ASCII, safe in a reply."""
