"""Commands, terminal tables and progress. No logic of its own."""
