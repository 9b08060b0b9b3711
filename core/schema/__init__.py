"""The database's structure: its migrations, and the rules that live in PostgreSQL."""
