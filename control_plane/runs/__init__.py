"""The one way to run a launcher on a tree."""
