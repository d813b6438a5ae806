"""Real frameworks, unmodified. The scripts in jobs/ are what a user would run."""
