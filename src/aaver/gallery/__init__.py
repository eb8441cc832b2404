"""Finding a vehicle among many images."""
