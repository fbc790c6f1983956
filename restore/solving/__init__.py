"""`restore.solve`: any inverse problem, from plain Python."""
