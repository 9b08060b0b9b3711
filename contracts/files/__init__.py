"""Files: uploading, attaching, downloading and removing them, and the store of their bytes."""
