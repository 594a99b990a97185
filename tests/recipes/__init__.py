"""What `tidegate setup` prints is run, as it is, by real clients through the gateway."""
