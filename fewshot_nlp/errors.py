"""The errors that users are meant to see. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Data, options or files that cannot be used. The command line exits with 2."""


class TrainingError(RuntimeError):
    """Training went wrong after it had started. The command line exits with 1."""


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(get_close_matches(str(name).lower(), list(known), n=1, cutoff=cutoff)), None)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    known = sorted(known)
    guess = nearest(name, known)
    hint = f" Did you mean {guess!r}?" if guess else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(known)}.")


def listing(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, and how many more there are."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def require(extra: str, *modules: str) -> None:
    """For the features whose libraries are not installed by default."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(f"This needs {listing(missing)}. Run: pip install 'fewshot-nlp[{extra}]'")
