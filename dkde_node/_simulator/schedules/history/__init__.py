"""Fault schedules for the replicated history, checked by the rows that the nodes hold."""
