"""Jobs as people watch them."""
