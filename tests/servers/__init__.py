"""Private servers on loopback: postsift itself, a scripted next hop, and the real ones."""
