"""The formats that the client and the server share. Nothing here does I/O."""
