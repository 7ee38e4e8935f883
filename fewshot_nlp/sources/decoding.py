"""Bytes to text."""

from charset_normalizer import from_bytes

from fewshot_nlp.errors import InputError

# Among all code pages, a file with a few accents fits many equally well, and the guess is often wrong.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]


def decode(content: bytes, name: object, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """The text with "\\n" for every line end, and a note if its encoding was a guess."""
    found = from_bytes(
        content,
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        preemptive_behaviour=False,
        threshold=1.0,
    ).best()
    if found is None:
        raise InputError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Save it as UTF-8, or name its encoding with --set data.encoding=NAME."
        )
    guessed = found.encoding == "cp1252" and not encoding
    told = "Text that is not Unicode was read as Windows-1252. If it is not, set data.encoding."
    text = str(found).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text, (told,) if guessed else ()
