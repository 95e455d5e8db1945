"""Rows that the whole cluster keeps by their time, also after their node has gone."""
