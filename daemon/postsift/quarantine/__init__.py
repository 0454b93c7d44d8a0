"""Release and delete held mail, and tell users of it. Commands and the console share this."""
