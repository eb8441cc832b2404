"""The stored sightings. No other folder holds SQL."""
