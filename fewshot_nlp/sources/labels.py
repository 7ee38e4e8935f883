"""When two spellings are one label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from fewshot_nlp.errors import listing

_INVISIBLE = re.compile("[\u200b\ufeff]")


def tidy(text: str) -> str:
    """The same string however a system stores accents and line ends, with no half of a surrogate pair."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return text.replace("\r\n", "\n")


def tidy_label(label: str) -> str:
    return " ".join(_INVISIBLE.sub("", tidy(label)).split())


def label_key(label: str) -> str:
    """The same for `Refund`, `refund.` and a `refund` typed in full-width letters."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def unify(labels: Sequence[str], exact: bool) -> tuple[list[str], list[str]]:
    """Each label in its most frequent spelling, and a note on those that had several."""
    counts = Counter(labels)
    tidied = {label: tidy_label(label) for label in counts}
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in counts.items():
        spellings[label_key(tidied[label])][tidied[label]] += count
    alike = [" and ".join(map(repr, sorted(found))) for found in spellings.values() if len(found) > 1]
    if exact:
        notes = [f"These look like one label, and are kept apart: {listing(alike)}."]
    else:
        usual = {key: max(found, key=lambda name: (found[name], name)) for key, found in spellings.items()}
        tidied = {label: usual[label_key(name)] for label, name in tidied.items()}
        notes = [f"Merged {listing(alike)}. To keep them apart, set data.exact_labels=true."]
    return [tidied[label] for label in labels], notes if alike else []


def plain_name(name: str) -> str:
    """For matching classes across sources: `001.Black_footed` is "black-footed", and `F/A-18` is "F_A-18"."""
    return re.sub(r"^\d{3}\.(?=[^\W\d])|[\s_/-]+", "", name).casefold() or name
