"""From pictures and videos to stored sightings."""
