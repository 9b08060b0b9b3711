"""How one request is signed, sent, retried and read."""
