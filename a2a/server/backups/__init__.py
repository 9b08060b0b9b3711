"""A backup is one encrypted file with every row, the encryption keys and a folder's files."""
