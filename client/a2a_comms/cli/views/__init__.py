"""How the larger results look: as JSON, as tab-separated rows, and in a terminal."""
