"""The data that a node holds itself: how it enters, ages and is kept."""
