"""Private instances of other filters, from Debian, trained on the same mail as postsift."""
