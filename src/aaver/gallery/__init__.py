"""Sightings: storing them, searching them and linking them into journeys."""
