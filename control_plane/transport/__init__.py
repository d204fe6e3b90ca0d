"""Git's smart HTTP, apart from HTTP itself: what may be fetched, and what a push proposes."""
