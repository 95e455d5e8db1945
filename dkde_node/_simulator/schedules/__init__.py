"""Randomised fault schedules: a seed draws a small cluster and what goes wrong in it."""
