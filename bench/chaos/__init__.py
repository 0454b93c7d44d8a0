"""Send numbered mail through postsift while breaking things, and account for it."""
