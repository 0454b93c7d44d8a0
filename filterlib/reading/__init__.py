"""Turn the bytes of a message into what its reader would see."""
