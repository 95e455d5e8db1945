"""The data that a node holds itself: how it enters, ages and leaves. No disk and no clock."""
