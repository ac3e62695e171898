"""Building a model with gears from one whose inputs have open sizes."""
