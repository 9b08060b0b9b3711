"""The subcommands that need models. cli.py imports one of these after setting Django up."""
