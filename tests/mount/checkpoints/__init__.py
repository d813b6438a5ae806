"""`latest`, `heal` and auto-heal, on what training frameworks write."""
