"""Gather and spread: a round's data goes up a tree that is drawn afresh, and its result down."""
