"""When rounds start and end, and which result a node serves."""
