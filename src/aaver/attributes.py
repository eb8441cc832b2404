"""The types and colours that models tell apart. They are VeRi-776's (Liu et al., 2016)."""

TYPES = ("sedan", "suv", "van", "hatchback", "mpv", "pickup", "bus", "truck", "estate")
COLOURS = ("yellow", "orange", "green", "grey", "red", "blue", "white", "golden", "brown", "black")
ATTRIBUTES = {"type": TYPES, "colour": COLOURS}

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
