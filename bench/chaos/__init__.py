"""Send numbered mail through Postfix and postsift while breaking things, and account for it."""
