"""Hand-written samplers for the headline model."""
