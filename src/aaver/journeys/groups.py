"""Sightings joined into vehicles, some of which are known to differ."""


class Groups:
    """A sighting that was never mentioned is a group of its own."""

    def __init__(self) -> None:
        self._members: dict[int, list[int]] = {}  # one shared list a group; its head names it
        self._apart: dict[int, set[int]] = {}  # by head

    def members(self, sighting: int) -> list[int]:
        return self._members.get(sighting) or [sighting]

    def head(self, sighting: int) -> int:
        return self.members(sighting)[0]

    def mentioned(self) -> list[int]:
        return sorted(self._members.keys() | self._apart.keys())

    def verdict(self, first: int, second: int) -> bool | None:
        """Return whether two sightings are one vehicle, or None if that is open."""
        first, second = self.head(first), self.head(second)
        return first == second or (False if second in self._apart.get(first, ()) else None)

    def join(self, first: int, second: int) -> None:
        small, large = sorted((self.members(first), self.members(second)), key=len)
        if small[0] == large[0]:
            return
        large += small
        self._members.update(dict.fromkeys([large[0], *small], large))
        for other in self._apart.pop(small[0], ()):
            self._apart[other].remove(small[0])
            self.part(other, large[0])

    def part(self, first: int, second: int) -> None:
        first, second = self.head(first), self.head(second)
        self._apart.setdefault(first, set()).add(second)
        self._apart.setdefault(second, set()).add(first)
