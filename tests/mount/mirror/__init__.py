"""`ckptfs run`, `ckptfs import`, and the commands on a store that is not mounted."""
