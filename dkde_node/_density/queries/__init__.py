"""The questions that a density answers: quantiles, boxes, tails, drift and classes."""
