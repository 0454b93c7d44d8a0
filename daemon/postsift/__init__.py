"""The postsift daemon and its command line."""
