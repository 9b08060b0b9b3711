"""Finding audit entries, as the person who looks may see them."""
