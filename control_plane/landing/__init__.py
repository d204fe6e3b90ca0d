"""What a landing says and adds, decided in pure functions."""
