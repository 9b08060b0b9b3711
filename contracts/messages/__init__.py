"""Messages: sending, reading, redacting and exporting them."""
