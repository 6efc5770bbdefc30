"""From samples to power over the background, in hertz and seconds."""
