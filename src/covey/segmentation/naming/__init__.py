"""A name, a description and an action for each segment, true of most of its members."""
