"""Notes for the report that name persons. Each carries its own wording for a report that must not."""

from collections.abc import Iterable

from ivformula.data.cells import listing


class NamingNote(str):
    anonymous: str


def naming(named: str, anonymous: str) -> NamingNote:
    note = NamingNote(named)
    note.anonymous = anonymous
    return note


def about(sentence: str, persons: Iterable[object]) -> NamingNote:
    return naming(f"{sentence}: {listing(persons)}.", f"{sentence}.")


def worded(notes: Iterable[str], ids: bool) -> list[str]:
    return [note.anonymous if isinstance(note, NamingNote) and not ids else note for note in notes]
