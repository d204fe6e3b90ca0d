"""Telling chat rooms, pagers and programs how a request gets on. They get a link, never the diff."""
