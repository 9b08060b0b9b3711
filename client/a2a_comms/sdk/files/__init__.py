"""The files of a message: how they are read, sent, fetched and saved."""
