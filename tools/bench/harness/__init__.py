"""What the parts share: the places that they write to, and the ways that they write."""
