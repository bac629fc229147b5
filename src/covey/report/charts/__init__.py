"""Each chart draws on the Matplotlib axes that it is given, for the report or for the caller."""
