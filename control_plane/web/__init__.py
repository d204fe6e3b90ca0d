"""What the API and the console share of HTTP: who may call, and how errors and input travel."""
