"""A backup is one encrypted file with every row and the encryption keys."""
