"""What a handler can do while it works: report progress, ask its owner and delegate."""
