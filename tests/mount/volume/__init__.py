"""A whole volume: opening it, loading it heavily, and crashing it."""
