"""The types and colours that models tell apart. They are VeRi-776's (Liu et al., 2016)."""

from collections.abc import Iterable

from aaver.errors import UsageError

TYPES = ("sedan", "suv", "van", "hatchback", "mpv", "pickup", "bus", "truck", "estate")
COLOURS = ("yellow", "orange", "green", "grey", "red", "blue", "white", "golden", "brown", "black")
ATTRIBUTES = {"type": TYPES, "colour": COLOURS}
CARS = ("sedan", "suv", "hatchback", "mpv", "estate")

SYNONYMS = {
    "saloon": "sedan",
    "minivan": "mpv",
    "coach": "bus",
    "lorry": "truck",
    "wagon": "estate",
    "gray": "grey",
    "silver": "grey",
    "gold": "golden",
}


def plain_name(text: str) -> str:
    """Return a type or a colour as the models name it."""
    word = text.strip().casefold()
    return SYNONYMS.get(word, word)


def meant_by(attribute: str, names: Iterable[str]) -> list[str]:
    """Return the values of an attribute that a user's words stand for."""
    known, found = ATTRIBUTES[attribute], list[str]()
    for name in names:
        word = plain_name(name)
        found += CARS if word == "car" else [word]
        if found[-1] not in known:
            listed = ", ".join([*known, *["car"] * (attribute == "type")])
            raise UsageError(f"no {attribute} is named {name!r}; there are: {listed}")
    return found
