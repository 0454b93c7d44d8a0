"""What the commands that work on stored mail share."""
