"""One simulated step of a plan, and what can be read from it."""
