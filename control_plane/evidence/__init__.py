"""The record of a landing, and the commands that check it, restore it and adopt it."""
