"""Read a TOML table strictly, so that every error names its key."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from postsift.config import values
from postsift.errors import UsageError
from postsift.state import SecretValueError

T = TypeVar("T")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def read_value(reader: values.Reader[T], value: object, origin: str) -> T:
    try:
        return reader(value)
    except ValueError as error:
        shown = f", not {value!r}"
        if isinstance(value, list | dict) or isinstance(error, SecretValueError):
            shown = ""
        raise UsageError(f"{origin}: {error}{shown}") from None


class Table:
    """Keys are matched in any case. Paths are relative to the folder of the file."""

    def __init__(self, content: object, file: Path, name: str = "") -> None:
        self._file = file
        self._name = name
        if not isinstance(content, dict):
            raise UsageError(f"{file}: {name}: expected a table, such as [{name}]")
        self.content: dict[str, object] = {}
        for key, value in content.items():
            if key.lower() in self.content:
                raise UsageError(f"{self.origin(key)} is set twice")
            self.content[key.lower()] = value

    @classmethod
    def load(cls, file: Path | None) -> Self:
        try:
            return cls(tomllib.loads(read_text(file)) if file else {}, file or Path())
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{file} is not valid TOML: {error}") from None

    def _full_name(self, key: str) -> str:
        return f"{self._name}.{key}" if self._name else key

    def origin(self, key: str) -> str:
        return f"{self._file}: {self._full_name(key)}"

    def path(self, value: object) -> Path:
        folder = Path() if isinstance(value, values.Variable) else self._file.parent
        return folder / values.text(value)

    def read(
        self, readers: Mapping[str, values.Reader[Any]], tables: Collection[str] = ()
    ) -> dict[str, Any]:
        """Return the values that are set. A key in neither `readers` nor `tables` is an error."""
        for key in self.content:
            if key not in readers and key not in tables:
                from difflib import get_close_matches

                close = get_close_matches(key, [*readers, *tables], n=1)
                hint = f"did you mean {close[0]}?" if close else "the keys here are "
                known = "" if close else ", ".join([*readers, *tables])
                raise UsageError(f"{self.origin(key)}: unknown key; {hint}{known}")
        return {
            key: read_value(readers[key], value, self.origin(key))
            for key, value in self.content.items()
            if key in readers
        }

    def named(self, name: str) -> "Table":
        """The same table, with a name that its errors will give."""
        return Table(self.content, self._file, f"{self._name} ({name})")

    def table(self, key: str) -> "Table":
        return Table(self.content.get(key, {}), self._file, self._full_name(key))

    def tables(self, key: str) -> list["Table"]:
        """Read the array of tables `[[key]]`. A single `[key]` counts as an array of one."""
        content = self.content.get(key, [])
        if not isinstance(content, list):
            return [self.table(key)]
        return [
            Table(
                item, self._file, self._full_name(f"{key}[{number}]" if len(content) > 1 else key)
            )
            for number, item in enumerate(content, 1)
        ]
