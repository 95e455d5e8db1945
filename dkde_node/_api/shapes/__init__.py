"""What requests and answers look like, and how a request is read."""
