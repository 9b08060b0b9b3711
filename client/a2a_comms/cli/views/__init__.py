"""How each kind of result looks: as JSON, as tab-separated rows, and in a terminal."""
