"""From arrays of sightings to vehicles, trips and tables, with no database."""
