"""`dkde demo`: a cluster of real processes on this machine, watched while it converges."""
