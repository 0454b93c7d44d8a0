"""What every front end shares: sockets, limits, scanning, the log and the metrics."""
