"""Hold one piece of text in each of our languages."""

from typing import NamedTuple

from postsift.config.schema import Language


class Phrase(NamedTuple):
    en: str
    zh: str

    def say(self, language: Language) -> str:
        return self.zh if language is Language.CHINESE else self.en

    def format(self, *values: object, **named: object) -> "Phrase":
        """Fill in both languages. A value that is a phrase goes in in the same language."""

        def filled(language: Language) -> str:
            def said(value: object) -> object:
                return value.say(language) if isinstance(value, Phrase) else value

            fields = {name: said(value) for name, value in named.items()}
            return self.say(language).format(*map(said, values), **fields)

        return Phrase(filled(Language.ENGLISH), filled(Language.CHINESE))

    def as_sentence(self) -> "Phrase":
        first, space, rest = self.en.partition(" ")
        first = first.capitalize() if first.isalpha() and first.islower() else first
        return Phrase(f"{first}{space}{rest}.", f"{self.zh}。")
