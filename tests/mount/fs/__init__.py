"""Files, directories and their attributes, as POSIX has them."""
