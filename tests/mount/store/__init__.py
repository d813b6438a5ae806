"""The buffer, deltas, damaged packs and disk space."""
